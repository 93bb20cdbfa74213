// Tells the user what an uninstall leaves behind that will need their attention.
import { operatorName } from '../api/labels.ts';
import type { Subscription } from '../api/subscription.ts';
import type { Lineage } from '../apply/remove/crds.ts';
import { deleteObjects } from '../apply/remove/deletion.ts';
import { findStranded, remainingOperators, strandedWarning } from '../apply/remove/stranded-finalizers.ts';
import {
  hasUnknownBundle,
  leftRolesWarning,
  readClusterRbac,
  sortUnrecordedRoles,
  unrecordedAmong,
} from '../apply/remove/unrecorded-roles.ts';
import { describedApis, packageOfCsv } from '../catalog/csv-properties.ts';
import { acceptedTargets } from '../check/overlap.ts';
import { isRole, isRoleBinding } from '../meta/builtin.ts';
import { objectsOf } from '../state/custom-resources.ts';
import type { Context } from './context.ts';

export async function reportStrandedFinalizers(
  line: Lineage,
  subscription: Subscription,
  { cluster, events }: Context,
): Promise<void> {
  const names = new Set(line.flatMap((csv) => describedApis(csv, 'owned').flatMap(({ crd }) => crd ?? [])));
  const crds = await Promise.all([...names].map((name) => cluster.apis.crd(name)));
  const stranded = await findStranded(cluster.client, {
    resources: crds.flatMap((crd) => (crd ? objectsOf(crd) : [])),
    targets: acceptedTargets(line[0]) ?? [],
    operators: remainingOperators(cluster, line),
  });
  const message = strandedWarning(stranded);
  if (message) await events.notify(subscription, { type: 'Warning', reason: 'FinalizersLeft', message });
}

/** Runs before the CSVs are deleted, since only they can tell a restarted manager which roles to look for. */
export async function removeUnrecordedRoles(
  line: Lineage,
  subscription: Subscription,
  { cluster, events }: Context,
): Promise<void> {
  // OLM never prunes, so an operator whose bundle is known may still have the roles of an earlier version.
  const labelled = line
    .flatMap((csv) => cluster.objects.partOf(operatorName(packageOfCsv(csv) ?? '', csv.metadata.namespace)))
    .filter((object) => isRole(object) || isRoleBinding(object));
  if (!line.some((csv) => hasUnknownBundle(csv, cluster)) && unrecordedAmong(labelled, cluster).length === 0)
    return;

  const { own, left } = sortUnrecordedRoles(line, await readClusterRbac(cluster.client), cluster);
  const message = leftRolesWarning(line[0], left);
  if (message) await events.notify(subscription, { type: 'Warning', reason: 'RolesLeft', message });
  await deleteObjects(own, cluster);
}
