// Which ServiceAccounts and Secrets an object gives to pods.
// Field names match in any case, since Steward's writer corrects their case.
import { configMaps, isRole, isRoleBinding, secrets } from '../../meta/builtin.ts';
import { isRecord, type KubeObject, type Manifest } from '../../meta/object.ts';
import { identityOf, isKind } from '../../meta/resource.ts';
import { asText, fieldOf } from '../../meta/strings.ts';

export const TOKEN_TYPE = 'kubernetes.io/service-account-token';
export const TOKEN_ACCOUNT_ANNOTATION = 'kubernetes.io/service-account.name';

/** These decide where a pod runs and how large it is, but not what it does. */
const PLACEMENT = [
  'affinity',
  'nodeSelector',
  'priorityClassName',
  'replicas',
  'resources',
  'tolerations',
  'topologySpreadConstraints',
];
/** In these maps a user chooses the keys, so none of them is a field of a pod. */
const FREE_MAPS = ['annotations', 'labels', 'matchLabels', 'nodeSelector'];
const POD_FIELDS = ['containers', 'initContainers', 'serviceAccountName'];

type Fields = Record<string, unknown>;

/** The pod specs of any workload kind, and of a custom resource that names a ServiceAccount for its operator's pods. */
export function podSpecsOf(object: Manifest): Fields[] {
  const isData = [secrets, configMaps].some((resource) => isKind<KubeObject>(object, resource));
  if (isData || isRole(object) || isRoleBinding(object) || !object.metadata.namespace) return [];
  return recordsIn(object).filter((record) => POD_FIELDS.some((field) => valuesOf(record, field).length > 0));
}

/** `inherited` counts for a pod that names no ServiceAccount, since the API server keeps the earlier one in the deprecated field. */
export function accountsOfPod(pod: Fields, inherited: string[] = []): string[] {
  const named = (field: string) => valuesOf(pod, field).map(asText).filter(Boolean);
  if (pod.serviceAccountName) return named('serviceAccountName');
  const names = [...named('serviceAccountName'), ...named('serviceAccount')];
  return pod.serviceAccount ? names : [...names, 'default', ...inherited];
}

/** The names of the Secrets or ConfigMaps that a pod mounts or reads, through a volume of any type or its environment. */
export function referencesOf(pod: Fields, kind: 'Secret' | 'ConfigMap'): string[] {
  return recordsIn(pod)
    .flatMap((record) => Object.entries(record))
    .filter(([key]) => key.toLowerCase().includes(kind.toLowerCase()))
    .flatMap(([, value]) => (isRecord(value) ? valuesOf(value, 'name') : [value]))
    .filter((name) => typeof name === 'string');
}

/** A script or a setting in a ConfigMap or a Secret decides what a pod does as much as its command. */
export function isReadBy(object: Manifest, workload: Manifest): boolean {
  const { name, namespace } = object.metadata;
  const isSecret = isKind<KubeObject>(object, secrets);
  return (
    (isSecret || isKind<KubeObject>(object, configMaps)) &&
    workload.metadata.namespace === namespace &&
    podSpecsOf(workload).some((pod) => referencesOf(pod, isSecret ? 'Secret' : 'ConfigMap').includes(name))
  );
}

/** Each object, and its published form too: those pods run on until a rollout ends, which a patch can put off for ever. */
export function workloadsAmong(objects: Manifest[], originals: Map<string, Manifest>): Manifest[] {
  return objects
    .flatMap((object) => [object, originals.get(identityOf(object)) ?? []].flat())
    .filter((object) => podSpecsOf(object).length > 0);
}

/** The ServiceAccount whose token Kubernetes puts into a Secret, if it does. */
export function tokenAccountOf(object: Manifest): string | undefined {
  const isToken = isKind<KubeObject>(object, secrets) && valuesOf(object, 'type').includes(TOKEN_TYPE);
  return (isToken && asText(fieldOf(object.metadata.annotations, TOKEN_ACCOUNT_ANNOTATION))) || undefined;
}

/** An object without its own metadata and its pods' placement: all that affects what its pods do. */
export function behaviourOf(object: Manifest): unknown {
  const { metadata: _metadata, ...body } = object;
  const without = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(without);
    if (!isRecord(value)) return value;
    const kept = Object.entries(value).filter(([key]) => !PLACEMENT.includes(key));
    return Object.fromEntries(
      kept.map(([key, item]) => [key, FREE_MAPS.includes(key) ? item : without(item)]),
    );
  };
  return podSpecsOf(object).length > 0 ? without(body) : body;
}

export function recordsIn(value: unknown): Fields[] {
  if (Array.isArray(value)) return value.flatMap(recordsIn);
  if (!isRecord(value)) return [];
  return [
    value,
    ...Object.entries(value).flatMap(([key, item]) => (FREE_MAPS.includes(key) ? [] : recordsIn(item))),
  ];
}

export function valuesOf(record: Fields, field: string): unknown[] {
  return Object.entries(record).flatMap(([key, value]) =>
    key.toLowerCase() === field.toLowerCase() && value != null ? [value] : [],
  );
}
