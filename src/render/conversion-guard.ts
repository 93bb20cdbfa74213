// The admission policy that keeps a CRD's objects within the team whose webhook converts them. Admission comes before
// the conversion to the stored version, so that webhook never sees a new object that is refused.
import { MANAGED, MANAGED_LABEL, OWNER_LABELS } from '../api/labels.ts';
import { teamPolicies } from '../api/team-policy.ts';
import type { Crd } from '../meta/builtin.ts';
import { shortened } from '../meta/hash.ts';
import type { KubeObject, Manifest } from '../meta/object.ts';
import { recordsAt, textAt } from '../meta/strings.ts';
import { denyingPolicy } from './admission-policy.ts';

const CONVERTER_LABEL = 'operator-steward.io/converter';
/** On a guard that is written before its CRD: when that was, in milliseconds since 1970. */
export const PREPARED_LABEL = 'operator-steward.io/prepared';

const sizeOf = (object: string, field: string) => `size(${object}.metadata.?${field}.orValue([]))`;
const LINKS = ['finalizers', 'ownerReferences'];
const CONTENT = ['?spec', '?status', 'metadata.?generation', 'metadata.?labels', 'metadata.?annotations'];

/** An object that is already stored outside the team can still be deleted, orphaned, and stored again as it is. */
const TELLS_NOTHING_NEW = [
  ...LINKS.map((field) => `${sizeOf('object', field)} < ${sizeOf('oldObject', field)}`),
  [
    ...CONTENT.map((field) => `object.${field} == oldObject.${field}`),
    ...[...LINKS, 'managedFields'].map(
      (field) => `${sizeOf('object', field)} <= ${sizeOf('oldObject', field)}`,
    ),
  ].join(' && '),
].join(' || ');

export function conversionGuardName(crd: Crd): string {
  return `steward-conversion-${shortened(crd.metadata.name, 200)}`;
}

/** The namespace of the webhook that a guard was made for. Absent for any other object. */
export function guardedConverterOf({ metadata }: KubeObject): string | undefined {
  return metadata.name.startsWith('steward-conversion-') ? metadata.labels?.[CONVERTER_LABEL] : undefined;
}

/** The namespaces in which a live guard lets objects be written. */
export function namespacesOfGuard(guard: KubeObject): string[] {
  const [variable] = recordsAt(guard, 'spec', 'variables');
  return JSON.parse(textAt(variable, 'expression') ?? '[]') as string[];
}

export function renderConversionGuard(crd: Crd, converter: string, namespaces: string[]): Manifest[] {
  const { group, names } = crd.spec;
  // Removing Steward deletes whatever is labelled as a TeamPolicy's.
  const labels = { ...MANAGED, [OWNER_LABELS.kind]: teamPolicies.kind, [CONVERTER_LABEL]: converter };
  const metadata = { name: conversionGuardName(crd), labels };
  const rule = {
    apiGroups: [group],
    apiVersions: ['*'],
    resources: [`${names.plural}/*`],
    operations: ['CREATE', 'UPDATE'],
  };
  // An install that will take the conversion over first does a dry run of the objects that its bundle ships.
  const isPreflight = `request.?dryRun.orValue(false) && '${MANAGED_LABEL}' in object.metadata.?labels.orValue({})`;
  const validation = {
    expression: `request.namespace in variables.namespaces || (${isPreflight}) || (oldObject != null && (${TELLS_NOTHING_NEW}))`,
    message:
      `${crd.metadata.name} is converted by another team's webhook, in namespace ${converter}, which would see and could ` +
      'change the object. Ask the platform team to run the operator in a namespace of its own.',
    reason: 'Forbidden',
  };
  const spec = {
    failurePolicy: 'Fail',
    matchConstraints: { resourceRules: [rule] },
    variables: [{ name: 'namespaces', expression: JSON.stringify([...new Set(namespaces)].sort()) }],
    validations: [validation],
  };
  return denyingPolicy(metadata, spec);
}
