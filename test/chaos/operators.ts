// Plays the operators, since no container runs: they create objects that name the install as their owner, and store
// keys in the Secrets that their bundles ship. All of it must survive whatever Steward does.
import { isDeepStrictEqual } from 'node:util';
import { widgetCrd } from '../support/bundles.ts';
import { keysOf } from './packages.ts';

const SECRETS = { apiVersion: 'v1', kind: 'Secret', plural: 'secrets', namespaced: true };
const CLAIMS = {
  apiVersion: 'v1',
  kind: 'PersistentVolumeClaim',
  plural: 'persistentvolumeclaims',
  namespaced: true,
};
const VOLUMES = {
  apiVersion: 'storage.example.org/v1',
  kind: 'Volume',
  plural: 'volumes',
  namespaced: false,
};

/** The objects that operators create have this label. */
export const CREATED = 'example.org/created-by-operator';

/** A cluster-scoped kind that belongs to no bundle. */
export const VOLUME_CRD = {
  ...widgetCrd('', undefined, {
    group: 'storage.example.org',
    scope: 'Cluster',
    names: { kind: VOLUMES.kind, plural: VOLUMES.plural },
  }),
  metadata: { name: 'volumes.storage.example.org' },
};

const CONTENTS = new Map<any, any>([
  [SECRETS, { data: { key: btoa('irreplaceable') } }],
  [CLAIMS, { spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } } }],
  [VOLUMES, { spec: { size: 7 } }],
]);

/** The Deployment, the CSV and the ClusterRole of a team's operator, or nothing if it is not installed. */
export async function ownersOf(cluster, team, pkg) {
  const deployment = await cluster.in(team).get('Deployment', pkg);
  const name = deployment?.metadata.labels['olm.owner'];
  if (!name) return undefined;
  const csv = await cluster.in(team).get('ClusterServiceVersion', name);
  const [role] = await cluster.list('ClusterRole', `olm.owner=${name},olm.owner.namespace=${team}`);
  return [deployment, csv, role].map(({ apiVersion, kind, metadata }) => ({
    apiVersion,
    kind,
    name: metadata.name,
    uid: metadata.uid,
  }));
}

export function playOperators({ client }, report) {
  const objects = new Map<string, any>();
  const keys = new Map<string, any>();

  /** Each round gives each kind another owner. A cluster-scoped object can have only the ClusterRole. */
  async function createObjects({ team, pkg, round, owners }) {
    for (const [at, [resource, content]] of [...CONTENTS].entries()) {
      const { apiVersion, kind, namespaced } = resource;
      const owner = namespaced ? owners[(round + at) % owners.length] : owners.at(-1);
      const metadata = {
        name: `${team}-${pkg}-${round}`,
        namespace: namespaced ? team : undefined,
        labels: { [CREATED]: 'true' },
        ownerReferences: [owner],
      };
      const object = await client.apply(resource, { apiVersion, kind, metadata, ...content });
      // No controller runs that would take this finalizer off when the namespace is deleted.
      if (resource === CLAIMS) await client.patch(resource, metadata, { metadata: { finalizers: null } });
      objects.set(object.metadata.uid, {
        ...object.metadata,
        resource,
        owner,
        content: [object.data, object.spec],
      });
    }
  }

  /** By a patch in one round, and by server-side apply in the next. */
  async function storeKey({ team, pkg, round }) {
    const [metadata, key] = [{ name: keysOf(pkg), namespace: team }, `round-${round}`];
    const stringData = { [key]: key };
    await (round % 2 === 0
      ? client.patch(SECRETS, metadata, { stringData })
      : client.apply(
          SECRETS,
          { apiVersion: 'v1', kind: 'Secret', metadata, stringData },
          { fieldManager: key },
        ));
    keys.set(`${team} ${pkg} ${key}`, { ...metadata, pkg, key });
  }

  return {
    work: (install) => createObjects(install).then(() => storeKey(install)),

    async check() {
      const live = (await Promise.all([...CONTENTS.keys()].map((resource) => client.list(resource)))).flat();
      const byUid = new Map(live.map((object) => [object.metadata.uid, object]));
      for (const { uid, resource, name, owner, content } of objects.values()) {
        const found = byUid.get(uid);
        if (
          !found ||
          found.metadata.deletionTimestamp ||
          !isDeepStrictEqual([found.data, found.spec], content)
        )
          report(`${resource.kind} ${name}, which ${owner.kind} ${owner.name} owned, is lost`);
      }
      for (const { namespace, name, key } of keys.values()) {
        const secret = live.find(
          ({ metadata }) => metadata.namespace === namespace && metadata.name === name,
        );
        if (secret?.data?.[key] !== btoa(key)) report(`Key ${key} of Secret ${namespace}/${name} is lost`);
      }
    },

    /** The objects that this one owns. */
    dependentsOf: (uid) => [...objects.values()].filter(({ owner }) => owner.uid === uid),
    /** A purge is consent to losing what is stored in the objects that the bundle shipped. */
    releaseKeys: (team, pkg) =>
      keys.forEach((stored, id) => stored.namespace === team && stored.pkg === pkg && keys.delete(id)),
    /** What is cluster-scoped must outlive the teams' namespaces too. */
    releaseNamespaces() {
      keys.clear();
      objects.forEach(({ namespace }, uid) => namespace && objects.delete(uid));
    },
  };
}
