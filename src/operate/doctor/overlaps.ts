// Scopes that the manager would refuse today. An operator that was let in earlier, or by OLM, runs on regardless.
import { orRefusal, Refusal } from '../../api/refusal.ts';
import { acceptedTargets, checkOverlap } from '../../check/overlap.ts';
import { keyOf } from '../../meta/object.ts';
import { compareText, listOf } from '../../text/prose.ts';
import type { Diagnosis } from '../model.ts';
import { commandFor, type Operator, operatorsIn } from '../operators.ts';
import type { Sight } from '../sight.ts';
import type { Examination } from './examination.ts';

export function overlaps({ sight, namespace }: Examination): Diagnosis[] {
  const created = ({ csv }: Operator) => csv?.metadata.creationTimestamp ?? '';
  const all = operatorsIn(sight).sort((a, b) => compareText(created(a), created(b)));
  const pairs = all.flatMap((later, index) =>
    all
      .slice(0, index)
      .filter((earlier) => !namespace || [earlier.namespace, later.namespace].includes(namespace))
      .flatMap((earlier) => clash(later, earlier, sight)),
  );
  const homes = new Set(sight.groups.list().map(({ metadata }) => metadata.namespace));
  return [
    ...pairs,
    ...[...homes].filter((home) => !namespace || home === namespace).flatMap((home) => crowded(home, sight)),
  ];
}

function clash(later: Operator, { csv: other }: Operator, { groups }: Sight): Diagnosis[] {
  const { namespace, csv } = later;
  if (!csv || !other || csv === other) return [];
  const targets = acceptedTargets(csv) ?? groups.inNamespace(namespace)[0]?.status?.namespaces ?? [];
  const verdict = orRefusal(() =>
    checkOverlap(csv, { namespace, group: '', targets, liveTargets: targets }, [other]),
  );
  if (!(verdict instanceof Refusal)) return [];
  const fix = `To remove the later one, which keeps the data: ${commandFor('uninstall', later)}`;
  return [
    {
      check: 'Overlap',
      severity: 'Problem',
      subject: `Operator ${keyOf(later)}`,
      message: verdict.message,
      fix,
    },
  ];
}

function crowded(namespace: string, { groups }: Sight): Diagnosis[] {
  const names = groups.inNamespace(namespace).map(({ metadata }) => metadata.name);
  if (names.length < 2) return [];
  const message = `It has the OperatorGroups ${listOf(names)}, and no operator can be installed there until it has just one.`;
  const fix = `Delete all but one: kubectl -n ${namespace} delete operatorgroup NAME`;
  return [{ check: 'Overlap', severity: 'Problem', subject: `Namespace ${namespace}`, message, fix }];
}
