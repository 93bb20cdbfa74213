// The admission policy that refuses to delete an installed CSV in the foreground. Kubernetes would then delete its
// dependents at once, whatever its finalizers, and with them all that the operator has created.
import { csvs } from '../api/csv.ts';
import { MANAGED, REMOVAL_FINALIZER } from '../api/labels.ts';
import type { Manifest } from '../meta/object.ts';
import { splitApiVersion } from '../meta/resource.ts';
import { denyingPolicy } from './admission-policy.ts';

export const DELETION_GUARD = 'steward-csv-deletion';

export function renderDeletionGuard(): Manifest[] {
  const metadata = { name: DELETION_GUARD, labels: MANAGED };
  const rule = {
    apiGroups: [splitApiVersion(csvs.apiVersion).group],
    apiVersions: ['*'],
    resources: [csvs.plural],
    operations: ['DELETE'],
  };
  const validation = {
    expression:
      "request.?options.?propagationPolicy.orValue('') != 'Foreground' || " +
      `!('${REMOVAL_FINALIZER}' in oldObject.metadata.?finalizers.orValue([]))`,
    message:
      'Deleting a ClusterServiceVersion in the foreground would delete the data that its operator has created. ' +
      'Delete it without --cascade=foreground.',
    reason: 'Forbidden',
  };
  const matchConstraints = { resourceRules: [rule] };
  return denyingPolicy(metadata, { failurePolicy: 'Ignore', matchConstraints, validations: [validation] });
}
