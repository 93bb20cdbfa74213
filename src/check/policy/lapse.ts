// A policy lapses in a namespace when it stops selecting it and nothing takes its place. Its limits then close, not open.
import * as z from 'zod';
import { GOVERNED_ANNOTATION } from '../../api/labels.ts';
import { teamPolicies, type TeamPolicy } from '../../api/team-policy.ts';
import { typeOf } from '../../meta/resource.ts';
import { compareText, listOf } from '../../text/prose.ts';

/** A policy that came longer ago than this was added beside the earlier one, not in its place. */
const REPLACEMENT_WINDOW = 24 * 60 * 60_000;
const UNNAMED = '(name not recorded)';

const schema = z.object({
  format: z.literal(1),
  policies: z.array(z.object({ name: z.string(), since: z.iso.datetime() })).min(1),
});

/** One of the policies that a namespace's annotation holds it to. */
export type Governor = z.infer<typeof schema>['policies'][number];

/** Any value that names no policy, such as the "true" of release 0.1.0, still says that there was one. */
export function parseGovernors(annotation: string | undefined): Governor[] {
  if (annotation === undefined) return [];
  try {
    return schema.parse(JSON.parse(annotation)).policies;
  } catch {
    return [{ name: UNNAMED, since: new Date(0).toISOString() }];
  }
}

export function formatGovernors(policies: Governor[]): string {
  return JSON.stringify({ format: 1, policies });
}

export interface PolicyState {
  /** The names of the policies that select the namespace. */
  selecting: string[];
  exists: (name: string) => boolean;
  now: number;
}

/** What the annotation should hold. Those of the result that do not select the namespace have lapsed. */
export function governorsAfter(recorded: Governor[], { selecting, exists, now }: PolicyState): Governor[] {
  const staying = recorded.filter(({ name }) => selecting.includes(name));
  const added = selecting
    .filter((name) => !recorded.some((governor) => governor.name === name))
    .map((name) => ({ name, since: new Date(now).toISOString() }));
  const isReplaced = ({ name, since }: Governor) =>
    added.length > 0 ||
    (!exists(name) &&
      staying.some((other) => other.since > since && now - Date.parse(other.since) < REPLACEMENT_WINDOW));
  const lapsed = recorded.filter((governor) => !staying.includes(governor) && !isReplaced(governor));
  return [...staying, ...added, ...lapsed].sort((a, b) => compareText(a.name, b.name));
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
