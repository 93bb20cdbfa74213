import { operatorsOf, OWNER_LABELS } from '../../api/labels.ts';
import {
  bindingsOf,
  hasUnknownBundle,
  isLabelledFor,
  readClusterRbac,
  servesOperator,
  unrecordedAmong,
} from '../../apply/remove/unrecorded-roles.ts';
import type { KubeObject, Manifest } from '../../meta/object.ts';
import { describe } from '../../meta/resource.ts';
import { listOf } from '../../text/prose.ts';
import { kubectlObject } from '../../text/shell.ts';
import type { Diagnosis } from '../model.ts';
import { ifAllowed } from '../visible-namespaces.ts';
import type { CheckContext } from './context.ts';

/** ClusterRoles and their bindings that a bundle shipped under OLM, and that no installed operator accounts for. */
export async function unrecordedRoles({ access, snapshot, unseen }: CheckContext): Promise<Diagnosis[]> {
  const rbac = await ifAllowed(readClusterRbac(access.client));
  if (!rbac) {
    unseen.add(
      'The ClusterRoles that OLM left were not checked, since you may not list all roles and bindings.',
    );
    return [];
  }
  const csvs = snapshot.csvs.list();
  const isInUse = (object: KubeObject, bindings: Manifest[]) =>
    csvs.some(
      (csv) => isLabelledFor(object, csv) || bindings.some((binding) => servesOperator(binding, csv)),
    );
  const left = [
    ...unrecordedAmong(rbac.bindings, snapshot).filter((binding) => !isInUse(binding, [binding])),
    ...unrecordedAmong(rbac.roles, snapshot).filter((role) => !isInUse(role, bindingsOf(role, rbac))),
  ];
  const mayBeShipped = csvs.some((csv) => hasUnknownBundle(csv, snapshot));
  const ownerOf = (object: KubeObject) =>
    operatorsOf(object)[0] ?? object.metadata.labels?.[OWNER_LABELS.name];
  return [...new Set(left.map(ownerOf))].map((owner): Diagnosis => {
    const objects = left.filter((object) => ownerOf(object) === owner);
    const names = listOf(objects.map(describe));
    return {
      check: 'Leftover',
      severity: owner || !mayBeShipped ? 'Problem' : 'Note',
      subject: `Cluster-wide roles of ${owner ?? 'an unknown operator'}`,
      message: owner
        ? `That operator is not installed, but these are still in force: ${names}.`
        : `These came with a bundle, but no installed operator is known to have shipped them: ${names}.`,
      fix: [
        'Delete each that nothing else needs:',
        ...objects.map(({ kind, metadata }) => `kubectl delete ${kubectlObject(kind, metadata.name)}`),
      ].join('\n'),
    };
  });
}
