import { mkdirSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { bundle, writeBundle } from './bundles.ts';
import { objectsIn } from './objects.ts';

const V1ALPHA1 = 'operators.coreos.com/v1alpha1';

export const namespace = (name, labels?) => ({
  apiVersion: 'v1',
  kind: 'Namespace',
  metadata: { name, labels },
});

export const operatorGroup = (spec, name = 'group') => ({
  apiVersion: 'operators.coreos.com/v1',
  kind: 'OperatorGroup',
  metadata: { name },
  spec,
});

export const catalogSource = (name, path) => ({
  apiVersion: V1ALPHA1,
  kind: 'CatalogSource',
  metadata: { name },
  spec: { sourceType: 'directory', path },
});

/** A namespace with an OperatorGroup (`group: null` for none), and a catalog of its own with these bundles. */
export async function createTeam(
  cluster,
  name,
  bundles: any[],
  { group = { targetNamespaces: [name] }, labels }: any,
) {
  const objects = objectsIn(cluster.client, name);
  const folder = join(cluster.catalogRoot, name);
  const publish = (...releases) => releases.forEach((release) => writeBundle(folder, release));
  const condition = async (pkg, type) =>
    (await objects.get('Subscription', pkg))?.status?.conditions?.find((found) => found.type === type);

  await objects.apply(namespace(name, labels), ...(group ? [operatorGroup(group)] : []));
  if (bundles.length > 0) {
    mkdirSync(folder);
    publish(...bundles);
    await objects.apply(catalogSource('catalog', name));
  }

  const subscribe = (pkg, spec = {}) =>
    objects.apply({
      apiVersion: V1ALPHA1,
      kind: 'Subscription',
      metadata: { name: pkg },
      spec: { name: pkg, source: 'catalog', sourceNamespace: name, ...spec },
    });

  /** Waits until the Subscription, as it is now written, is Ready at this version. */
  async function runs(pkg, version) {
    const readiness = async () => {
      const { metadata, status } = await objects.get('Subscription', pkg);
      const ready = status?.conditions?.find(({ type }) => type === 'Ready');
      return ready?.observedGeneration === metadata.generation && ready.message;
    };
    await expect.poll(readiness).toBe(`${pkg}.v${version} is running.`);
  }

  /** The plan that waits for approval, once there is one for this CSV. */
  async function pendingPlan(csvName) {
    const find = async () =>
      (await objects.list('InstallPlan')).find(
        ({ spec, status }) =>
          status?.phase === 'RequiresApproval' && spec.clusterServiceVersionNames.includes(csvName),
      );
    await expect.poll(find).toBeDefined();
    return find();
  }

  return {
    ...objects,
    name,
    folder,
    publish,
    subscribe,
    runs,
    condition,
    pendingPlan,
    /** Publishes, and waits until the manager has read it, which a package that is written last shows. */
    async offer(...releases) {
      publish(...releases, bundle(`marker-${readdirSync(folder).length}`, '1.0.0'));
      const packages = async () => (await objects.get('CatalogSource', 'catalog')).status?.packages;
      await expect.poll(packages).toBe(readdirSync(folder).length);
    },
    async install(pkg, version, spec = {}) {
      await subscribe(pkg, spec);
      await runs(pkg, version);
    },
    async approve(csvName) {
      const { metadata } = await pendingPlan(csvName);
      await objects.patch('InstallPlan', metadata.name, { spec: { approved: true } });
    },
    csvStatus: async (csvName) => (await objects.get('ClusterServiceVersion', csvName))?.status,
    container: async (deployment) =>
      (await objects.get('Deployment', deployment))?.spec.template.spec.containers[0],
    events: async () => (await objects.list('Event')).filter(({ source }) => source.component === 'steward'),
    /** The API server's own outcome on one of this namespace's accounts. */
    async can(account, verb, resource, where: string | null = name) {
      const reviews = {
        apiVersion: 'authorization.k8s.io/v1',
        kind: 'SubjectAccessReview',
        plural: 'subjectaccessreviews',
      };
      const [plural, ...group] = resource.split('.');
      const resourceAttributes = {
        verb,
        resource: plural,
        group: group.join('.'),
        namespace: where ?? undefined,
      };
      const spec = { user: `system:serviceaccount:${name}:${account}`, resourceAttributes };
      const { apiVersion, kind } = reviews;
      return (await cluster.client.create(reviews, { apiVersion, kind, metadata: {}, spec })).status.allowed;
    },
  };
}
