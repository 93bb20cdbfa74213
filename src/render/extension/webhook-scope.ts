// Whether an imported operator acts in every namespace, whatever its OperatorGroup says.
import { TARGETS_ANNOTATION } from '../../api/labels.ts';
import {
  clusterRoleBindings,
  clusterRoles,
  crds,
  isWebhookConfiguration,
  serviceAccounts,
} from '../../meta/builtin.ts';
import type { Manifest } from '../../meta/object.ts';
import { isKind } from '../../meta/resource.ts';
import { recordsAt, textAt } from '../../meta/strings.ts';
import { isLongRunning, podTemplateOf } from '../../meta/workloads.ts';
import { accountOfPod } from '../rbac.ts';
import { isPartOf } from '../role-copies.ts';

/** In a CSV's `spec.annotations`: whoever imported it chose its install modes, and so accepts narrowed webhooks. */
export const CHOSEN_MODES_ANNOTATION = 'operator-steward.io/install-modes-chosen';

/** Of Kubernetes' own ClusterRoles, those that can write an operator's custom resources. */
const WRITERS = ['cluster-admin', 'admin', 'edit'];

/**
 * Its admission webhooks must see every namespace if it has cluster-wide permissions on its own API and cannot be told
 * what to watch. Otherwise it would act on objects that nothing has validated.
 */
export function needsWebhooksEverywhere(objects: Manifest[], namespace: string): boolean {
  if (!objects.some((object) => isWebhookConfiguration(object) && recordsAt(object, 'webhooks').length > 0))
    return false;
  const pods = objects.filter(isLongRunning).flatMap((server) => podTemplateOf(server)?.spec ?? []);
  const scoped = pods.filter((pod) => JSON.stringify(pod).includes(TARGETS_ANNOTATION)).map(accountOfPod);
  const unscoped: unknown[] = pods.map(accountOfPod).filter((account) => !scoped.includes(account));
  const isUnscoped = (subject: Record<string, unknown>) =>
    subject.kind === serviceAccounts.kind &&
    subject.namespace === namespace &&
    unscoped.includes(subject.name);
  return objects
    .filter((object) => isKind(object, clusterRoleBindings))
    .some((binding) => recordsAt(binding, 'subjects').some(isUnscoped) && grantsOwnApi(binding, objects));
}

function grantsOwnApi(binding: Manifest, objects: Manifest[]): boolean {
  const name = textAt(binding, 'roleRef', 'name') ?? '';
  const role = objects.find(({ kind, metadata }) => kind === clusterRoles.kind && metadata.name === name);
  const shipped = role ? [role, ...objects.filter((part) => isPartOf([role], part))] : [];
  const rules = shipped.flatMap((found) => recordsAt(found, 'rules'));
  const covers = (list: unknown, wanted: string | undefined) =>
    [list].flat().some((item) => item === '*' || item === wanted);
  const isGranted = (crd: Manifest) =>
    rules.some(
      ({ apiGroups, resources }) =>
        covers(apiGroups, textAt(crd, 'spec', 'group')) &&
        covers(resources, textAt(crd, 'spec', 'names', 'plural')),
    );
  return objects
    .filter((object) => isKind(object, crds))
    .some((crd) => (role ? isGranted(crd) : WRITERS.includes(name)));
}
