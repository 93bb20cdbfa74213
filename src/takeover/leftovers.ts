// What OLM runs and keeps for its own sake, and Steward has no use for.
import { catalogSources } from '../api/catalog-source.ts';
import { type Csv, csvs } from '../api/csv.ts';
import {
  alongsideKey,
  COPIED_FROM_LABEL,
  COPY_LABEL,
  OLM_CSV_FINALIZER,
  OWNER_LABELS,
} from '../api/labels.ts';
import { csvReferences } from '../install/marks.ts';
import { type Chore, deletionOf } from '../install/withdrawal.ts';
import type { KubeClient } from '../kube/client.ts';
import * as builtin from '../meta/builtin.ts';
import { keyOf, type KubeObject } from '../meta/object.ts';
import type { Resource } from '../meta/resource.ts';
import { textAt } from '../meta/strings.ts';
import { jobs } from '../meta/workloads.ts';
import { amendment, existing, removalOf } from './chores.ts';

const PACKAGES_GROUP = 'packages.operators.coreos.com';
export const PACKAGES_API = { name: `v1.${PACKAGES_GROUP}` };
export const ORIGINALS = { labelSelector: `!${COPIED_FROM_LABEL}` };
const OLMS_COPIES = { labelSelector: `${COPIED_FROM_LABEL},!${COPY_LABEL}`, metadataOnly: true };
const CATALOG_LABEL = 'olm.catalogSource';
const UNPACK_LABEL = 'operatorframework.io/bundle-unpack-ref';
const UNPACKED_NAME = /^[\da-f]{63,64}$/;

/** A copy owns the operator's rights in its namespace, which would be collected with it. They pass to the original. */
export async function reowningOfRights(client: KubeClient): Promise<Chore[]> {
  const copies = new Map(
    (await existing(client, csvs, OLMS_COPIES)).map((copy) => [keyOf(copy.metadata), copy]),
  );
  if (copies.size === 0) return [];
  const originals = await existing(client, csvs, { ...ORIGINALS, metadataOnly: true });
  const installed = new Set(originals.map(({ metadata }) => keyOf(metadata)));
  const chores: Chore[] = [];
  for (const resource of [builtin.roles, builtin.roleBindings]) {
    for (const object of await existing(client, resource, { metadataOnly: true })) {
      const { namespace, ownerReferences = [] } = object.metadata;
      const owner = csvReferences(object).find(({ name }) => copies.has(keyOf({ namespace, name })));
      const home =
        owner && copies.get(keyOf({ namespace, name: owner.name }))?.metadata.labels?.[COPIED_FROM_LABEL];
      const original = owner && keyOf({ namespace: home, name: owner.name });
      if (!original || !installed.has(original)) continue;
      const changes = {
        labels: { [OWNER_LABELS.namespace]: home },
        annotations: { [alongsideKey(original)]: original },
        ownerReferences: ownerReferences.filter((other) => other !== owner),
      };
      chores.push(amendment(client, resource, object, { verb: `give ${original} the`, ...changes }));
    }
  }
  return chores;
}

export function removalOfCopies(client: KubeClient): Promise<Chore[]> {
  return removalOf(client, csvs, OLMS_COPIES);
}

export async function removalOfFinalizers(client: KubeClient): Promise<Chore[]> {
  return (await client.list(csvs, { metadataOnly: true })).flatMap((csv) => {
    const { finalizers = [], deletionTimestamp, labels } = csv.metadata;
    // For an original that is on its way out, the manager cleans up first.
    if (!finalizers.includes(OLM_CSV_FINALIZER) || (deletionTimestamp && !labels?.[COPIED_FROM_LABEL]))
      return [];
    const rest = finalizers.filter((finalizer) => finalizer !== OLM_CSV_FINALIZER);
    return amendment(client, csvs, csv, { verb: "take OLM's finalizer off", finalizers: rest });
  });
}

export function isPackageServer({ spec }: Csv): boolean {
  return spec.apiservicedefinitions?.owned?.some(({ group }) => group === PACKAGES_GROUP) ?? false;
}

/** Steward's APIService has the same name. */
export function servesOlm(apiService: KubeObject): boolean {
  return /^(packageserver|v1-packages-)/.test(textAt(apiService, 'spec', 'service', 'name') ?? '');
}

/** With nothing behind it, an APIService holds up the deletion of every namespace, so it goes before its server. */
export async function removalOfPackagesApi(client: KubeClient): Promise<Chore[]> {
  const api = await client.get(builtin.apiServices, PACKAGES_API);
  return api && servesOlm(api) ? [deletionOf(client, builtin.apiServices, api)] : [];
}

export async function removalOfPackageServer(client: KubeClient, server: Csv | undefined): Promise<Chore[]> {
  if (!server) return [];
  const { name, namespace } = server.metadata;
  const labelSelector = `${OWNER_LABELS.name}=${name},${OWNER_LABELS.namespace}=${namespace}`;
  const searches: [Resource<KubeObject>, object][] = [
    [csvs, { namespace, fieldSelector: `metadata.name=${name}` }],
    [builtin.deployments, { namespace, labelSelector }],
    [builtin.clusterRoles, { labelSelector }],
    [builtin.clusterRoleBindings, { labelSelector }],
    [
      builtin.roleBindings,
      { namespace: 'kube-system', fieldSelector: `metadata.name=${name}-service-auth-reader` },
    ],
  ];
  const found = searches.map(([resource, options]) => removalOf(client, resource, options));
  return (await Promise.all(found)).flat();
}

/** The pods that serve catalogs with all that they need, and the Jobs that unpack bundles with their ConfigMaps. */
export async function removalOfCatalogServers(client: KubeClient): Promise<Chore[]> {
  const sources = await existing(client, catalogSources);
  const chores: Chore[] = [];
  for (const namespace of new Set(sources.map(({ metadata }) => metadata.namespace))) {
    // OLM makes a CatalogSource the owner of the user's own ConfigMap too.
    const inUse = sources.flatMap(
      ({ metadata, spec }) => (metadata.namespace === namespace && spec.configMap) || [],
    );
    const isUnpacking = (object: KubeObject) =>
      !inUse.includes(object.metadata.name) &&
      (hasLabel(object, UNPACK_LABEL) ||
        (UNPACKED_NAME.test(object.metadata.name) && isOwnedBy(object, 'ConfigMap', 'CatalogSource')));
    const isServing = (object: KubeObject) =>
      isOwnedBy(object, catalogSources.kind) ||
      (hasLabel(object, CATALOG_LABEL) && !object.metadata.ownerReferences);
    const serving = [
      builtin.pods,
      builtin.services,
      builtin.serviceAccounts,
      builtin.networkPolicies,
      builtin.roles,
      builtin.roleBindings,
    ];
    for (const [resources, isLeftover] of [
      [serving, isServing],
      [[jobs, builtin.configMaps], isUnpacking],
    ] as const) {
      for (const resource of resources) {
        const found = await existing<KubeObject>(client, resource, { namespace, metadataOnly: true });
        chores.push(...found.filter(isLeftover).map((object) => deletionOf(client, resource, object)));
      }
    }
  }
  return chores;
}

function hasLabel({ metadata }: KubeObject, key: string): boolean {
  return metadata.labels?.[key] !== undefined;
}

function isOwnedBy({ metadata }: KubeObject, ...kinds: string[]): boolean {
  return metadata.ownerReferences?.some(({ kind }) => kinds.includes(kind)) ?? false;
}
