// Scopes that the manager would refuse today. An operator that was admitted earlier, or by OLM, runs on regardless.
import { Blocker, orBlocker } from '../../api/blocker.ts';
import { acceptedTargets, checkOverlap } from '../../check/overlap.ts';
import { keyOf } from '../../meta/object.ts';
import { compareText, listOf } from '../../text/prose.ts';
import type { Diagnosis } from '../model.ts';
import { commandFor, type Operator, operatorsIn } from '../operators.ts';
import type { ClusterSnapshot } from '../snapshot.ts';
import type { CheckContext } from './context.ts';

export function overlaps({ snapshot, namespace }: CheckContext): Diagnosis[] {
  const created = ({ csv }: Operator) => csv?.metadata.creationTimestamp ?? '';
  const all = operatorsIn(snapshot).sort((a, b) => compareText(created(a), created(b)));
  const pairs = all.flatMap((later, index) =>
    all
      .slice(0, index)
      .filter((earlier) => !namespace || [earlier.namespace, later.namespace].includes(namespace))
      .flatMap((earlier) => overlapOf(later, earlier, snapshot)),
  );
  const homes = new Set(snapshot.groups.list().map(({ metadata }) => metadata.namespace));
  return [
    ...pairs,
    ...[...homes]
      .filter((home) => !namespace || home === namespace)
      .flatMap((home) => tooManyGroups(home, snapshot)),
  ];
}

function overlapOf(later: Operator, { csv: other }: Operator, { groups }: ClusterSnapshot): Diagnosis[] {
  const { namespace, csv } = later;
  if (!csv || !other || csv === other) return [];
  const targets = acceptedTargets(csv) ?? groups.inNamespace(namespace)[0]?.status?.namespaces ?? [];
  const blocker = orBlocker(() =>
    checkOverlap(csv, { namespace, group: '', targets, liveTargets: targets }, [other]),
  );
  if (!(blocker instanceof Blocker)) return [];
  const fix = `To remove the later one, which keeps the data: ${commandFor('uninstall', later)}`;
  const subject = `Operator ${keyOf(later)}`;
  return [{ check: 'Overlap', severity: 'Problem', subject, message: blocker.message, fix }];
}

function tooManyGroups(namespace: string, { groups }: ClusterSnapshot): Diagnosis[] {
  const names = groups.inNamespace(namespace).map(({ metadata }) => metadata.name);
  if (names.length < 2) return [];
  const message = `It has the OperatorGroups ${listOf(names)}, and no operator can be installed there until it has just one.`;
  const fix = `Delete all but one: kubectl -n ${namespace} delete operatorgroup NAME`;
  return [{ check: 'Overlap', severity: 'Problem', subject: `Namespace ${namespace}`, message, fix }];
}
