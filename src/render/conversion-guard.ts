// The admission policy that keeps a CRD's objects within the team whose webhook converts them. Admission comes before
// the conversion to the stored version, so that webhook never sees an object that is refused.
import { MANAGED, MANAGED_LABEL, OWNER_LABELS } from '../api/labels.ts';
import { teamPolicies } from '../api/team-policy.ts';
import type { Crd } from '../meta/builtin.ts';
import { shortened } from '../meta/hash.ts';
import type { KubeObject, Manifest } from '../meta/object.ts';
import { denyingPolicy } from './admission-policy.ts';

const CONVERTER_LABEL = 'operator-steward.io/converter';

export function conversionGuardName(crd: Crd): string {
  return `steward-conversion-${shortened(crd.metadata.name, 200)}`;
}

/** The namespace of the webhook that a guard was made for. Absent for any other object. */
export function guardedConverterOf({ metadata }: KubeObject): string | undefined {
  return metadata.name.startsWith('steward-conversion-') ? metadata.labels?.[CONVERTER_LABEL] : undefined;
}

export function renderConversionGuard(crd: Crd, converter: string, namespaces: string[]): Manifest[] {
  const { group, names } = crd.spec;
  // Removing Steward deletes whatever is labelled as a TeamPolicy's.
  const labels = { ...MANAGED, [OWNER_LABELS.kind]: teamPolicies.kind, [CONVERTER_LABEL]: converter };
  const metadata = { name: conversionGuardName(crd), labels };
  const rule = { apiGroups: [group], apiVersions: ['*'], resources: [names.plural], operations: ['CREATE'] };
  // An install that will take the conversion over first tries the objects that its bundle ships.
  const isPreflight = `request.?dryRun.orValue(false) && '${MANAGED_LABEL}' in object.metadata.?labels.orValue({})`;
  const validation = {
    expression: `request.namespace in ${JSON.stringify([...new Set(namespaces)].sort())} || (${isPreflight})`,
    message:
      `No operator serves ${crd.metadata.name} in this namespace, and another team's webhook, in namespace ${converter}, ` +
      'would see and could change the object. Ask the platform team to install the operator for this namespace.',
    reason: 'Forbidden',
  };
  const spec = {
    failurePolicy: 'Fail',
    matchConstraints: { resourceRules: [rule] },
    validations: [validation],
  };
  return denyingPolicy(metadata, spec);
}
