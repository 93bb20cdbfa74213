// Looks for what no status reports: leftovers, overlaps and trouble ahead. It only reads.
import { operatorRevisions } from '../../api/operator-revision.ts';
import { compareText } from '../../text/prose.ts';
import type { Access } from '../access.ts';
import { managedCrds } from '../crd-uses.ts';
import type { Checkup, Diagnosis } from '../model.ts';
import { operatorsIn } from '../operators.ts';
import { limitsOf, reachFrom, reachOf } from '../reach.ts';
import { readSight, unseenIn } from '../sight.ts';
import { oldStoredVersions, orphanedCrds } from './crds.ts';
import type { Examination } from './examination.ts';
import { strandedFinalizers } from './finalizers.ts';
import { idleOperators } from './idle.ts';
import { upgradeBlockers } from './kubernetes.ts';
import { leftovers } from './leftovers.ts';
import { overlaps } from './overlaps.ts';
import { unrecordedRoles } from './unrecorded-roles.ts';

export interface CheckupOptions {
  /** Only its operators and custom resources are checked, and nothing that belongs to the whole cluster. */
  namespace?: string;
  /** Such as 1.35. Absent: the one after the cluster's. */
  kubeVersion?: string;
  /** In milliseconds, how old an operator must be to count as idle. */
  idleAfter: number;
}

export async function checkUp(
  access: Access,
  { namespace, kubeVersion, idleAfter }: CheckupOptions,
): Promise<Checkup> {
  const sight = await readSight(access, await (namespace ? reachFrom(access, namespace) : reachOf(access)));
  const unseen = new Set([...(namespace ? [] : limitsOf(sight.reach)), ...unseenIn(sight)]);
  const operators = operatorsIn(sight).filter((operator) => !namespace || operator.namespace === namespace);
  const examination: Examination = { access, sight, namespace, operators, unseen };
  const findings = [
    overlaps(examination),
    await idleOperators(examination, idleAfter),
    await upgradeBlockers(examination, kubeVersion),
    await acrossTheCluster(examination),
  ];
  const order = ({ severity, check, subject }: Diagnosis) =>
    [Number(severity === 'Note'), check, subject].join(' ');
  return { findings: findings.flat().sort((a, b) => compareText(order(a), order(b))), unseen: [...unseen] };
}

/** That nothing owns an object can be told only by someone who sees every owner. */
async function acrossTheCluster(examination: Examination): Promise<Diagnosis[]> {
  const { access, sight, namespace, unseen } = examination;
  const seesAll = !sight.reach && unseenIn(sight).length === 0 && sight.sees(operatorRevisions);
  const crds = seesAll ? await managedCrds(access.client) : undefined;
  if (!crds) {
    unseen.add(
      `${namespace ? 'Finalizers' : 'CRDs, RBAC and webhooks'} were not checked, since that takes the right to read the whole cluster.`,
    );
    return [];
  }
  const stranded = await strandedFinalizers(crds, examination);
  if (namespace) return stranded;
  return [
    ...stranded,
    ...(await unrecordedRoles(examination)),
    ...(await orphanedCrds(crds, examination)),
    ...oldStoredVersions(crds),
    ...(await leftovers(examination)),
  ];
}
