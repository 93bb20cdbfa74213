// The versions that an operator has been on: from its revisions, and from its plans, which a team member can read too.
import { hasFailed, hasSucceeded, isBeingReplaced } from '../../api/csv.ts';
import { failedConditionOf, isHalted, isWaiting } from '../../api/install-plan.ts';
import { type OperatorRevision, operatorRevisions } from '../../api/operator-revision.ts';
import { bundlesOf } from '../../api/plan-intent.ts';
import { versionOfCsv } from '../../catalog/csv-properties.ts';
import { compareVersions, parseLenientVersion } from '../../catalog/version.ts';
import { uniqueBy } from '../../collections.ts';
import { isSuperseded } from '../../state/revisions.ts';
import type { Access } from '../access.ts';
import type { HistoryEntry, OperatorName } from '../model.ts';
import { findOperator, type Operator, type PlannedMove, versionOfMove } from '../operators.ts';
import { type ClusterSnapshot, readSnapshot } from '../snapshot.ts';
import { visibleNamespaces } from '../visible-namespaces.ts';

/** The highest version first. */
export async function historyOf(access: Access, name: OperatorName): Promise<HistoryEntry[]> {
  const snapshot = await readSnapshot(access, await visibleNamespaces(access, [name.namespace]));
  const history = historyIn(findOperator(snapshot, name), snapshot);
  if (!snapshot.sees(operatorRevisions))
    access.onWarning?.(
      'You may not read OperatorRevisions, so this history is what the kept InstallPlans tell.',
    );
  return history;
}

export function historyIn(operator: Operator, snapshot: ClusterSnapshot): HistoryEntry[] {
  const revisions = snapshot.revisions
    .byIndex('namespace', operator.namespace)
    .filter(({ spec }) => spec.origin && spec.origin.package === operator.package);
  // For the same CSV, a later entry in this list overrides an earlier one.
  const entries = [
    ...movesOf(operator, snapshot).flatMap((move) => ofMove(move, operator)),
    ...revisions.filter((revision) => isSuperseded(revision) || revision.spec.rollback).map(ofRevision),
    ...ofCsv(operator),
  ];
  const order = ({ version }: HistoryEntry) => parseLenientVersion(version) ?? '0.0.0';
  return uniqueBy(entries, (entry) => entry.csv).sort((a, b) => compareVersions(order(b), order(a)));
}

/** The operator's bundle in each plan that is kept, the oldest plan first. */
export function movesOf({ namespace, package: name }: Operator, { plans }: ClusterSnapshot): PlannedMove[] {
  return plans
    .inNamespace(namespace)
    .sort((a, b) => (a.spec.generation ?? 0) - (b.spec.generation ?? 0))
    .flatMap((plan) =>
      bundlesOf(plan).flatMap((bundle) => (bundle.package === name ? { plan, bundle } : [])),
    );
}

function ofMove(move: PlannedMove, { csv }: Operator): HistoryEntry[] {
  const { plan, bundle } = move;
  if (!plan.spec.approved) return [];
  const entry = { version: versionOfMove(move), csv: bundle.name, at: plan.status?.startTime };
  if (isHalted(plan))
    return [
      { ...entry, outcome: isWaiting(plan) ? 'Waiting' : 'Failed', detail: failedConditionOf(plan)?.message },
    ];
  if (plan.status?.phase !== 'Complete') return [{ ...entry, outcome: 'Installing' }];
  // Only a rollback leads to a lower version.
  const isAhead =
    csv && compareVersions(parseLenientVersion(entry.version) ?? '0.0.0', versionOfCsv(csv)) > 0;
  return [{ ...entry, outcome: isAhead ? 'RolledBack' : 'Superseded' }];
}

function ofRevision({ metadata, spec: { version, csv, rollback } }: OperatorRevision): HistoryEntry {
  const outcome = rollback ? 'RolledBack' : 'Superseded';
  return { version, csv, at: metadata.creationTimestamp, outcome, detail: rollback?.message };
}

function ofCsv({ csv }: Operator): HistoryEntry[] {
  if (!csv) return [];
  const entry = { version: versionOfCsv(csv), csv: csv.metadata.name, at: csv.metadata.creationTimestamp };
  if (hasSucceeded(csv) || isBeingReplaced(csv)) return [{ ...entry, outcome: 'Current' }];
  return [{ ...entry, outcome: hasFailed(csv) ? 'Failed' : 'Installing', detail: csv.status?.message }];
}
