// A cluster's state, without what two clusters never share: uids, times, keys, and the way that it came about.
import { createHash } from 'node:crypto';
import { BACKUP_LABEL } from '../../src/apply/backup/format.ts';
import { CREATED } from './operators.ts';

const conditions = (status) =>
  status?.conditions?.map(({ type, status, reason }) => `${type}=${status} ${reason}`).sort();
const whole = ({ apiVersion: _a, kind: _k, metadata: _m, ...rest }) => rest;

/** What counts of each kind, beside its labels, owners and finalizers. Nothing means that the object does not count. */
const GISTS = {
  Namespace: () => ({}),
  CatalogSource: ({ status }) => ({ packages: status?.packages, conditions: conditions(status) }),
  Subscription: ({ metadata, status }) => ({
    isSeen: status?.observedGeneration === metadata.generation,
    csv: status?.installedCSV,
    state: status?.state,
    conditions: conditions(status),
  }),
  InstallPlan: ({ status }) =>
    status?.phase !== 'Complete' && { phase: status?.phase, conditions: conditions(status) },
  ClusterServiceVersion: ({ status }) => ({
    phase: status?.phase,
    warnings: status?.warnings?.map(({ reason }) => reason),
    differences: status?.differences,
  }),
  OperatorRevision: ({ spec }) => ({
    state: spec.state,
    rollback: spec.rollback?.cause,
    blocker: spec.rollbackObstacle,
  }),
  OperatorGroup: ({ status }) => ({ targets: status?.namespaces, conditions: conditions(status) }),
  OperatorCondition: () => ({}),
  Operator: ({ status }) => ({
    parts: status?.components?.refs?.flatMap(({ kind, name }) =>
      kind === 'InstallPlan' ? [] : `${kind} ${name}`,
    ),
  }),
  TeamPolicy: ({ status }) => ({ operators: status?.operators, conditions: conditions(status) }),
  AvailableOperator: whole,
  CustomResourceDefinition: ({ spec, status }) =>
    spec.group.endsWith('example.com') && { spec: digest(spec), stored: status.storedVersions },
  Deployment: ({ spec }) => ({ spec }),
  ServiceAccount: whole,
  Service: ({ spec }) => ({ ports: spec.ports }),
  ConfigMap: ({ data }) => ({ data }),
  // A fault may take the owner off an operator's own Secret, and a backup is named by when it was made.
  Secret: ({ metadata: { labels = {} }, data }) =>
    !labels[CREATED] && !labels[BACKUP_LABEL] && { keys: Object.keys(data ?? {}) },
  Role: whole,
  RoleBinding: whole,
  // The control plane fills in an aggregated role, in its own time.
  ClusterRole: (role) => (role.aggregationRule ? { aggregationRule: role.aggregationRule } : whole(role)),
  ClusterRoleBinding: whole,
  ValidatingWebhookConfiguration: whole,
};

const UNSHARED_FIELDS =
  /^(caBundle|olmcahash|olm\.(generated-by|deployment-spec-hash)|operator-steward\.io\/(hash|intent))$/;
const UID = /[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/g;
const TIME = /\d{4}-\d\d-\d\dT[\d:.]+Z/g;

const KEPT_EDITS = 'operator-steward.io/other-writers';
/** The record also has a hash of the release's value, and a webhook's selector has a uid in it. */
const keptEdits = (record) => JSON.parse(record).fields.map((kept) => ({ ...kept, release: undefined }));

const digest = (value) => createHash('sha256').update(JSON.stringify(value)).digest('hex').slice(0, 8);

/** By kind and name. */
export async function snapshotOf(cluster) {
  const entries = Object.entries<any>(GISTS).map(async ([kind, gistOf]) =>
    (await cluster.list(kind)).flatMap((object) => {
      const gist = !/^(default$|kube-)/.test(object.metadata.namespace) && gistOf(object);
      const {
        namespace = '',
        name,
        labels,
        annotations,
        finalizers,
        deletionTimestamp,
        ownerReferences = [],
      } = object.metadata;
      // A plan's name, and who else it was made for, depend on what was asked for by then.
      if (kind === 'InstallPlan')
        return gist ? [[`${kind} ${namespace}/${object.spec.clusterServiceVersionNames}`, gist]] : [];
      const owners = ownerReferences.map((owner) => `${owner.kind} ${owner.name}`).sort();
      return gist
        ? [
            [
              `${kind} ${namespace}/${name}`,
              { ...gist, labels, annotations, finalizers, owners, isDeleted: Boolean(deletionTimestamp) },
            ],
          ]
        : [];
    }),
  );
  const json = JSON.stringify(Object.fromEntries((await Promise.all(entries)).flat()), (key, value) =>
    UNSHARED_FIELDS.test(key) ? undefined : key === KEPT_EDITS ? keptEdits(value) : value,
  );
  return JSON.parse(json.replace(UID, 'uid').replace(TIME, 'time'));
}

/** Where Steward itself says that it has more to do, or the garbage collector has. */
export function unfinishedIn(snapshot) {
  const isUnfinished = ({ isDeleted, isSeen, conditions }) =>
    isDeleted || isSeen === false || (isSeen && conditions.some((one) => one.startsWith('Reconciling=True')));
  // The collector takes up to half a minute to learn of a new kind.
  const hasDeadOwner = (key) =>
    snapshot[key].owners?.some((owner) => {
      const [kind, name] = owner.split(' ');
      const [, namespace] = key.split(/[ /]/);
      return kind === 'ClusterServiceVersion' && !snapshot[`${kind} ${namespace}/${name}`];
    });
  return Object.keys(snapshot).filter((key) => isUnfinished(snapshot[key]) || hasDeadOwner(key));
}

/** What a cluster may keep once its teams have gone: the CRDs, with the roles that let users work with them. */
export function leaksIn(snapshot, before) {
  const isKept = (key) =>
    /^(CustomResourceDefinition|ClusterRole) \/widgets\./.test(key) &&
    !JSON.stringify(snapshot[key]).includes('alongside');
  return Object.keys(snapshot).filter((key) => !(key in before) && !isKept(key));
}

export function differences(found, wanted, path = '') {
  if (typeof found !== 'object' || typeof wanted !== 'object' || !found || !wanted)
    return found === wanted
      ? []
      : [
          `${path}: ${JSON.stringify(found)?.slice(0, 200)}, but without faults ${JSON.stringify(wanted)?.slice(0, 200)}`,
        ];
  return Object.keys({ ...found, ...wanted }).flatMap((key) =>
    differences(found[key], wanted[key], path ? `${path} ${key}` : key),
  );
}
