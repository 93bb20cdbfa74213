// What Steward keeps in memory of an object that it manages.
import {
  ALONGSIDE_PREFIX,
  CA_HASH_ANNOTATION,
  COMPONENT_PREFIX,
  PROVENANCE_ANNOTATION,
  WRITTEN_BY_ANNOTATION,
} from '../api/labels.ts';
import { operatorConditions } from '../api/operator-condition.ts';
import { apiServices, crds, deployments } from '../meta/builtin.ts';
import { hashOf } from '../meta/hash.ts';
import { type KubeObject, type ManagedFields, type Manifest, pickKeys } from '../meta/object.ts';
import { isKind, typeOf } from '../meta/resource.ts';
import { recordAt } from '../meta/strings.ts';
import { daemonSets, isJob, isLongRunning, jobs, statefulSets } from '../meta/workloads.ts';
import { withoutSchemas } from '../render/bundle.ts';
import { compareText } from '../text/prose.ts';

export const FIELD_MANAGER = 'steward';

export interface Observed extends Manifest {
  /**
   * A hash of the set of fields that Steward's apply owns. Whoever changes or removes one of those takes it
   * out of the set, so this shows drift with no copy of the content, and ignores what others merely add.
   */
  fingerprint: string;
  /** The other field manager that has written the object last. */
  otherWriter?: string;
  /** Who else has set `spec.replicas`. */
  scaledBy?: Pick<ManagedFields, 'manager' | 'subresource'>;
  /** The keys of a Secret or ConfigMap that others have set. */
  foreignKeys?: string[];
  /** A ClusterRole whose rules the control plane gathers from others. */
  isAggregated?: boolean;
}

/** The kinds whose state matters, and which are therefore watched whole. */
export const STATEFUL_KINDS = [
  deployments,
  statefulSets,
  daemonSets,
  jobs,
  crds,
  apiServices,
  operatorConditions,
];

const KEPT_ANNOTATIONS = [
  WRITTEN_BY_ANNOTATION,
  PROVENANCE_ANNOTATION,
  CA_HASH_ANNOTATION,
  'meta.helm.sh/release-name',
];

export function observe(object: KubeObject): Observed {
  const { managedFields = [], annotations, ...metadata } = object.metadata;
  const own = managedFields.find(isOwnApply);
  const others = managedFields
    .filter(({ manager, subresource }) => manager !== FIELD_MANAGER && subresource !== 'status')
    .sort((a, b) => compareText(b.time ?? '', a.time ?? ''));
  const scaler = others.find(({ fieldsV1 }) => 'f:replicas' in recordAt(fieldsV1, 'f:spec'));
  const foreignKeys = managedFields.flatMap((entry) => (isOwnApply(entry) ? [] : keysSetBy(entry)));
  return {
    ...typeOf(object),
    ...stateOf(object),
    metadata: {
      ...metadata,
      annotations: pickKeys(
        annotations,
        (key) => key.startsWith(ALONGSIDE_PREFIX) || KEPT_ANNOTATIONS.includes(key),
      ),
    },
    fingerprint: hashOfFields(own?.fieldsV1),
    otherWriter: others[0]?.manager,
    scaledBy: scaler && { manager: scaler.manager, subresource: scaler.subresource },
    foreignKeys: foreignKeys.length > 0 ? foreignKeys : undefined,
    isAggregated: own?.fieldsV1?.['f:aggregationRule'] !== undefined || undefined,
  };
}

/** Takes the reply to a write, or an object from the cache. */
export function fingerprintOf(object: KubeObject & Partial<Pick<Observed, 'fingerprint'>>): string {
  return object.fingerprint ?? hashOfFields(object.metadata.managedFields?.find(isOwnApply)?.fieldsV1);
}

export function isOwnApply({ manager, operation }: ManagedFields): boolean {
  return manager === FIELD_MANAGER && operation === 'Apply';
}

/** The keys of a Secret or ConfigMap that one writer has set in the given fields. */
export function keysSetBy(
  { fieldsV1 }: ManagedFields,
  fields: readonly string[] = ['data', 'binaryData', 'stringData'],
): string[] {
  return fields
    .flatMap((field) => Object.keys(recordAt(fieldsV1, `f:${field}`)))
    .flatMap((key) => (key.startsWith('f:') ? key.slice(2) : []));
}

/** Whether Steward owns any of its fields. */
export function hasBeenApplied({ fingerprint }: Observed): boolean {
  return fingerprint !== hashOfFields();
}

function stateOf(object: KubeObject): object {
  if (isKind(object, crds)) return { spec: withoutSchemas(object).spec, status: object.status };
  if (isLongRunning(object) || isJob(object)) {
    const { replicas, selector, updateStrategy, suspend } = recordAt(object, 'spec');
    return { spec: { replicas, selector, updateStrategy, suspend }, status: recordAt(object, 'status') };
  }
  if (isKind(object, apiServices)) return { status: object.status };
  return isKind(object, operatorConditions) ? { spec: object.spec, status: object.status } : {};
}

/** Owner metadata is left out: it comes and goes with other installs and with garbage collection. */
function hashOfFields(fields: Record<string, unknown> = {}): string {
  const metadata = recordAt(fields, 'f:metadata');
  const keys = (field: string, ownerPrefix: string) =>
    Object.keys(recordAt(metadata, field))
      .filter((key) => key !== '.' && !key.startsWith(`f:${ownerPrefix}`))
      .sort();
  return hashOf({
    ...fields,
    'f:metadata': [keys('f:labels', COMPONENT_PREFIX), keys('f:annotations', ALONGSIDE_PREFIX)],
  });
}
