import { describedApis } from '../../catalog/csv-properties.ts';
import { keyOf } from '../../meta/object.ts';
import { countObjects } from '../custom-resources.ts';
import type { Diagnosis } from '../model.ts';
import { commandFor, dependentsOf, type Operator } from '../operators.ts';
import type { Examination } from './examination.ts';

/** Those that run and hold rights, with no custom resource to look after and nobody who needs them. */
export async function idleOperators(examination: Examination, idleAfter: number): Promise<Diagnosis[]> {
  const findings: Diagnosis[] = [];
  for (const operator of examination.operators) {
    const { creationTimestamp = '' } = (operator.subscription ?? operator.csv)?.metadata ?? {};
    if (Date.now() - Date.parse(creationTimestamp) < idleAfter || !(await isIdle(operator, examination)))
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

async function isIdle(operator: Operator, { access, sight, unseen }: Examination): Promise<boolean> {
  const { csv } = operator;
  const apis = csv?.status?.phase === 'Succeeded' ? describedApis(csv, 'owned') : [];
  // The work of one with no CRD, or with an aggregated API, is out of sight.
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
  return (await dependentsOf(operator, sight)).length === 0;
}
