// A policy lapses in a namespace when it stops selecting it and nothing takes its place. The namespace then fails closed.
import * as z from 'zod';
import { GOVERNED_ANNOTATION } from '../../api/labels.ts';
import { teamPolicies, type TeamPolicy } from '../../api/team-policy.ts';
import { typeOf } from '../../meta/resource.ts';
import { compareText, listOf } from '../../text/prose.ts';
import { hashOfLimits, isNoLaxer } from './strictness.ts';

export const UNNAMED = '(name not recorded)';

const schema = z.object({
  format: z.literal(1),
  policies: z
    .array(
      z.object({
        name: z.string(),
        labels: z.array(z.string()).optional(),
        coveredBy: z.array(z.string()).optional(),
      }),
    )
    .min(1),
});

/**
 * One of the policies that a namespace's annotation records as applying to it. A deleted policy cannot be compared, so `coveredBy`
 * has the hashes of the limits that are known to be no laxer than its own. It is absent once the policy has lapsed.
 * `labels` are the keys that its selector names.
 */
export type Governor = z.infer<typeof schema>['policies'][number];

/** Any value that names no policy, such as the "true" of release 0.1.0, still says that there was one. */
export function parseGovernors(annotation: string | undefined): Governor[] {
  if (annotation === undefined) return [];
  try {
    return schema.parse(JSON.parse(annotation)).policies;
  } catch {
    return [{ name: UNNAMED }];
  }
}

export function formatGovernors(policies: Governor[]): string {
  return JSON.stringify({ format: 1, policies });
}

export function governorOf(policy: TeamPolicy, beside: TeamPolicy[] = []): Governor {
  const covering = [policy, ...beside.filter((other) => other !== policy && isNoLaxer(other, policy))];
  return {
    name: policy.metadata.name,
    labels: labelsOf(policy),
    coveredBy: [...new Set(covering.map(hashOfLimits))].sort(),
  };
}

/** With `operator`, only the keys that the selector requires to have certain values. */
export function labelsOf({ spec }: TeamPolicy, operator?: 'In'): string[] {
  const { matchLabels = {}, matchExpressions = [] } = spec.namespaceSelector;
  const expressions = matchExpressions.filter((expression) => !operator || expression.operator === operator);
  return [...new Set([...Object.keys(matchLabels), ...expressions.map(({ key }) => key)])].sort();
}

interface PolicyState {
  /** The policies that select the namespace. */
  selecting: TeamPolicy[];
  exists: (name: string) => boolean;
}

/** What the annotation should contain. Policies in the result that do not select the namespace have lapsed. */
export function governorsAfter(recorded: Governor[], { selecting, exists }: PolicyState): Governor[] {
  const current = selecting.map((policy) => governorOf(policy, selecting));
  const isIn = (list: Governor[], { name }: { name: string }) => list.some((other) => other.name === name);
  const newcomers = selecting.filter(({ metadata }) => !isIn(recorded, metadata));
  const inForce = recorded.filter(({ coveredBy }) => coveredBy);
  const returned = selecting.filter(({ metadata }) => !isIn(inForce, metadata));
  // A policy for all namespaces, or for all that lack a label, may select this one by accident, as after a mistyped label.
  const hasSuccessor = (among: TeamPolicy[], labels?: string[]) =>
    among.some((policy) => !labels || labelsOf(policy, 'In').some((key) => labels.includes(key)));
  // A laxer policy counts only if the namespace has moved to it, or if it is known to have come after the lapse.
  const isReplaced = ({ name, labels, coveredBy }: Governor) => {
    if (!coveredBy) return hasSuccessor(newcomers, labels);
    if (exists(name)) return hasSuccessor(returned, labels);
    return selecting.some((policy) => coveredBy.includes(hashOfLimits(policy)));
  };
  const lapsed = recorded
    .filter((governor) => !isIn(current, governor) && !isReplaced(governor))
    .map(({ name, labels }) => ({ name, labels }));
  return [...current, ...lapsed].sort((a, b) => compareText(a.name, b.name));
}

interface LapsedPolicy extends TeamPolicy {
  lapsedIn: string;
}

/** Stands in for the lapsed policies of one namespace. It selects only that namespace, and allows nothing. */
export function lapsedPolicy(names: string[], namespace: string): LapsedPolicy {
  return {
    ...typeOf(teamPolicies),
    metadata: { name: listOf(names) },
    spec: { namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } } },
    lapsedIn: namespace,
  };
}

export function isLapsed(policy: TeamPolicy): policy is LapsedPolicy {
  return 'lapsedIn' in policy;
}

/** Completes "TeamPolicy x …". */
export function lapseLimit({ lapsedIn }: LapsedPolicy): string {
  return `no longer selects this namespace, and allows nothing new until it is restored or an admin runs "${liftCommand(lapsedIn)}"`;
}

export function describeLapse({ metadata, lapsedIn }: LapsedPolicy, isOnlyPolicy: boolean): string {
  const cause = isOnlyPolicy
    ? `No TeamPolicy selects namespace ${lapsedIn} any more`
    : `TeamPolicy ${metadata.name} no longer selects namespace ${lapsedIn}`;
  return (
    `${cause}, so nothing there is installed, upgraded or granted anything new. Restore the policy or the label. ` +
    `An admin who has reviewed the Subscriptions and the OperatorGroup can instead lift its limits with: ${liftCommand(lapsedIn)}`
  );
}

function liftCommand(namespace: string): string {
  return `kubectl annotate namespace ${namespace} ${GOVERNED_ANNOTATION}-`;
}
