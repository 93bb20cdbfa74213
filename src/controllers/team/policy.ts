// Keeps a TeamPolicy's role and guards, and reports the violations in its namespaces.
import type { Context } from '../../actions/context.ts';
import { asBlocker } from '../../api/blocker.ts';
import { violationsOf } from '../../api/csv.ts';
import { teamNamespacesOf } from '../../api/labels.ts';
import { progressOf } from '../../api/reasons.ts';
import { teamPolicies, type TeamPolicy, type TeamPolicyStatus } from '../../api/team-policy.ts';
import { StandaloneObjects } from '../../apply/standalone.ts';
import { faultsOf } from '../../check/policy/choice.ts';
import type { WorkQueue } from '../../kube/queue.ts';
import { pollDelay } from '../../kube/timing.ts';
import { conditionOf, dated } from '../../meta/conditions.ts';
import { parseKey } from '../../meta/object.ts';
import { operatorsUnder } from '../../plan/policy/operator-count.ts';
import { renderGuards, renderMemberRole } from '../../render/team.ts';
import type { Cluster } from '../../state/cluster.ts';
import { countOf, truncate } from '../../text/prose.ts';
import { createController, onEither, type Result, withGeneration, writeStatus } from '../controller.ts';

const VIOLATIONS_SHOWN = 50;
/** Nothing waits on the counts, so a whole install's changes are folded into one write. */
const DELAY = 500;
const UNGUARDED =
  "This Kubernetes has no ValidatingAdmissionPolicy, so nothing guards the namespaces' labels. Upgrade it to 1.30 or later.";

export function teamPolicyController(context: Context): WorkQueue {
  const { cluster } = context;
  const { policies } = cluster;
  const standalone = new StandaloneObjects(cluster);

  async function reconcile(name: string): Promise<Result | void> {
    const policy = policies.cache.get({ name });
    if (!policy || policy.metadata.deletionTimestamp) return;
    const faults = faultsOf(policy);
    let isGuarded = true;
    let isRefused = false;
    try {
      for (const object of [...renderGuards(policy), renderMemberRole(policy)])
        isGuarded = (await standalone.apply(object)) && isGuarded;
    } catch (error) {
      isRefused = true;
      faults.push(truncate(asBlocker(error).message, 600));
    }
    await writeStatus(
      cluster.client,
      teamPolicies,
      policy,
      statusOf(policy, isGuarded ? faults : [...faults, UNGUARDED], cluster),
    );
    // No watch reports that Kubernetes has been upgraded, or that an admission policy has changed.
    if (isGuarded && !isRefused) return;
    cluster.apis.recheck('admissionregistration.k8s.io');
    return { retryIn: pollDelay(conditionOf(policy.status?.conditions, 'Ready')?.lastTransitionTime) };
  }

  const queue = createController(context, { name: 'team-policy', concurrency: 2, reconcile });
  const revisitAll = () =>
    policies.cache.list().forEach(({ metadata }) => queue.addAfter(metadata.name, DELAY));
  const revisitOf = (namespace: string) =>
    policies.of(namespace).forEach(({ metadata }) => queue.addAfter(metadata.name, DELAY));
  onEither(policies.cache, ({ metadata }) => queue.add(metadata.name));
  policies.onChange(revisitAll);
  onEither(cluster.csvs, ({ metadata }) => revisitOf(metadata.namespace));
  onEither(cluster.revisions, ({ spec }) => revisitOf(spec.namespace));
  cluster.objects.onChange((object) => teamNamespacesOf(object).includes('') && revisitAll());
  return queue;
}

function statusOf(policy: TeamPolicy, faults: string[], cluster: Cluster): TeamPolicyStatus {
  const { metadata, spec } = policy;
  const operators = operatorsUnder(policy, cluster).sort();
  const violations = operators.flatMap((key) => {
    const { namespace = '', name } = parseKey(key);
    const csv = cluster.csvs.get({ namespace, name });
    const violation = csv && violationsOf(csv).find(({ policies }) => policies?.includes(metadata.name));
    return violation ? { namespace, operator: name, message: truncate(violation.message ?? '', 1000) } : [];
  });
  const findings = [
    ...(violations.length > 0
      ? [`status.violations has ${countOf(violations.length, 'operator')} beyond its limits.`]
      : []),
    ...(operators.length > (spec.maxOperators ?? Infinity)
      ? [`${operators.length} operators are more than spec.maxOperators.`]
      : []),
  ];

  const invalid = faults.length > 0 ? ({ reason: 'Invalid', message: faults.join(' ') } as const) : undefined;
  const ready = invalid ?? { reason: 'Enforced', message: 'Its limits are enforced.' };
  const isViolated = findings.length > 0;
  const violated = isViolated
    ? { reason: 'BeyondLimits', message: `${findings.join(' ')} Nothing is removed.` }
    : { reason: 'WithinLimits', message: 'Every operator is within its limits.' };
  const conditions = [
    { type: 'Ready', status: invalid ? 'False' : 'True', ...ready } as const,
    { type: 'Violated', status: isViolated ? 'True' : 'False', ...violated } as const,
    ...progressOf(invalid),
  ];
  return {
    observedGeneration: metadata.generation,
    namespaces: cluster.policies.namespacesOf(policy).length,
    operators: operators.length,
    violations: violations.length > 0 ? violations.slice(0, VIOLATIONS_SHOWN) : undefined,
    conditions: dated(withGeneration(conditions, policy), policy.status?.conditions),
  };
}
