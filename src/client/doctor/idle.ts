import { hasSucceeded } from '../../api/csv.ts';
import { describedApis } from '../../catalog/csv-properties.ts';
import { keyOf } from '../../meta/object.ts';
import type { Diagnosis } from '../model.ts';
import { commandFor, dependentsOf, type Operator } from '../operators.ts';
import { countObjects } from '../queries/custom-resources.ts';
import type { CheckContext } from './context.ts';

/** The operators that run and have permissions, but have no custom resource and no dependent. */
export async function idleOperators(context: CheckContext): Promise<Diagnosis[]> {
  const { operators, idleAfter } = context;
  const findings: Diagnosis[] = [];
  for (const operator of operators) {
    const { creationTimestamp = '' } = (operator.subscription ?? operator.csv)?.metadata ?? {};
    if (Date.now() - Date.parse(creationTimestamp) < idleAfter || !(await isIdle(operator, context)))
      continue;
    findings.push({
      check: 'Idle',
      severity: 'Note',
      subject: `Operator ${keyOf(operator)}`,
      message: 'It has no custom resources in its scope, and no other operator requires it.',
      fix: `If nobody needs it: ${commandFor('uninstall', operator)}`,
    });
  }
  return findings;
}

async function isIdle(operator: Operator, { access, snapshot, unseen }: CheckContext): Promise<boolean> {
  const { csv } = operator;
  const apis = csv && hasSucceeded(csv) ? describedApis(csv, 'owned') : [];
  // There is no way to tell whether an operator with no CRD, or with an aggregated API, has work.
  if (!csv || apis.length === 0 || apis.some(({ crd }) => !crd)) return false;
  for (const { crd = '' } of apis) {
    const count = await countObjects(access, csv, crd);
    if (!count)
      unseen.add(
        `Whether ${keyOf(operator)} is idle is not known, since its custom resources cannot be read.`,
      );
    // A cluster-scoped object counts as elsewhere, yet may be this operator's to look after.
    if (!count || count.inScope > 0 || (!count.isNamespaced && count.elsewhere !== 0)) return false;
  }
  return (await dependentsOf(operator, snapshot)).length === 0;
}
