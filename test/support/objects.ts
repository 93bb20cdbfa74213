// Reads and writes objects by kind alone, as an admin does with kubectl.
import { vi } from 'vitest';
import { KINDS } from '../../src/api/kinds.ts';
import { Discovery } from '../../src/kube/discovery.ts';
import * as builtin from '../../src/meta/builtin.ts';
import * as workloads from '../../src/meta/workloads.ts';

const KNOWN: any[] = [
  ...KINDS,
  ...Object.values({ ...builtin, ...workloads }).filter((value: any) => value.plural),
];

/** A type is the name of a kind that Steward knows, or anything with an `apiVersion` and a `kind`. */
export function objectsIn(client, namespace?: string) {
  async function resourceOf(type) {
    const { apiVersion, kind = type } = type;
    const known = KNOWN.find(
      (resource) => resource.kind === kind && (apiVersion ?? resource.apiVersion) === resource.apiVersion,
    );
    if (known) return known;
    const discover = async () => {
      const found = await new Discovery(client).resourceFor(apiVersion, kind);
      if (!found) throw new Error(`The cluster does not serve ${apiVersion} ${kind}`);
      return found;
    };
    return vi.waitFor(discover, { timeout: 30_000 });
  }

  async function locate(type, name) {
    const resource = await resourceOf(type);
    return [resource, { name, namespace: resource.namespaced ? namespace : undefined }];
  }

  const get = async (type, name): Promise<any> => client.get(...(await locate(type, name)));

  async function list(type, labelSelector?): Promise<any[]> {
    const [resource, place] = await locate(type, '');
    return client.list(resource, { namespace: place.namespace, labelSelector });
  }

  async function apply(...objects): Promise<any> {
    let applied;
    for (const object of objects) {
      const [resource, place] = await locate(object, object.metadata.name);
      applied = await client.apply(resource, { ...object, metadata: { ...place, ...object.metadata } });
    }
    return applied;
  }

  return {
    get,
    list,
    apply,
    names: async (type, labelSelector?) =>
      (await list(type, labelSelector)).map(({ metadata }) => metadata.name),
    patch: async (type, name, body, options?): Promise<any> =>
      client.patch(...(await locate(type, name)), body, options),
    delete: async (type, name, options?) => client.delete(...(await locate(type, name)), options),
  };
}
