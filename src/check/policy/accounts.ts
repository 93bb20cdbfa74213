// Whoever decides what a pod runs has the permissions of its ServiceAccount, and of every token that it can read.
import { type PolicyRule, serviceAccounts } from '../../meta/builtin.ts';
import { sameJson } from '../../meta/hash.ts';
import { keyOf, type Manifest } from '../../meta/object.ts';
import { describe, identityOf } from '../../meta/resource.ts';
import type { PolicyFacts } from './facts.ts';
import { excess } from './grants.ts';
import {
  accountsOfPod,
  behaviourOf,
  isReadBy,
  podSpecsOf,
  referencesOf,
  tokenAccountOf,
  workloadsAmong,
} from './pods.ts';
import type { Violation } from './violation.ts';

export interface Account {
  name: string;
  namespace: string;
}

/** What one binding gives, in its namespace or cluster-wide. */
export interface Grant {
  namespace?: string;
  rules: PolicyRule[];
}

/** An object that the team has shaped, and the pods that it bears on. */
export interface Exposure {
  object: Manifest;
  pods: { accounts: string[]; secrets: string[] }[];
  /** The accounts that the platform team's bundle names there. */
  published: string[];
}

/** An account that the team could act as through an object. */
export interface AccountUse {
  object: Manifest;
  account: Account;
  /** It is neither there nor the install's own, so it could come to hold anything. */
  isAbsent: boolean;
  grants: Grant[];
}

/** `published` has the objects as a catalog of the platform team's renders them, with no config and no patches. */
export function exposuresOf(objects: Manifest[], published: Manifest[]): Exposure[] {
  const originals = new Map(published.map((object) => [identityOf(object), object]));
  const podsOf = (object: Manifest) => {
    const original = originals.get(identityOf(object));
    const inherited = (original ? podSpecsOf(original) : []).flatMap((pod) => accountsOfPod(pod));
    return podSpecsOf(object).map((pod) => ({
      accounts: accountsOfPod(pod, inherited),
      secrets: referencesOf(pod, 'Secret'),
    }));
  };
  const workloads = workloadsAmong(objects, originals);
  const named = published.flatMap(podSpecsOf).flatMap((pod) => accountsOfPod(pod));

  return objects.flatMap((object) => {
    const original = originals.get(identityOf(object));
    const token = tokenAccountOf(object);
    const isAsPublished =
      original && sameJson(behaviourOf(original), behaviourOf(object)) && tokenAccountOf(original) === token;
    if (isAsPublished) return [];
    const readers = workloads.filter((workload) => isReadBy(object, workload)).flatMap(podsOf);
    const pods = [...podsOf(object), ...readers, ...(token ? [{ accounts: [token], secrets: [] }] : [])];
    return pods.length > 0 ? { object, pods, published: named } : [];
  });
}

/** `tokenOf` gives the account whose token is in a Secret that the cluster has already. */
export function accountsExposedBy(
  { object, pods }: Exposure,
  objects: Manifest[],
  tokenOf: (secret: Account) => string | undefined,
): Account[] {
  const { namespace = '' } = object.metadata;
  const shipped = (name: string) =>
    objects
      .filter(({ metadata }) => metadata.name === name && metadata.namespace === namespace)
      .flatMap((found) => tokenAccountOf(found) ?? []);
  const names = pods.flatMap((pod) => [
    ...pod.accounts,
    ...pod.secrets.flatMap((name) => [...shipped(name), tokenOf({ name, namespace }) ?? []].flat()),
  ]);
  return [...new Set(names)].map((name) => ({ name, namespace }));
}

export function accountViolations(facts: PolicyFacts): Violation[] {
  return facts.accountUses.flatMap(({ object, account, isAbsent, grants }) => {
    const use = `${describe(object)} would let the team act as ${serviceAccounts.kind} ${keyOf(account)}`;
    const missing = grants.flatMap(({ rules, namespace }) => excess(rules, namespace, facts));
    const needs = [
      ...(isAbsent ? [`${use}, which does not exist and could come to hold anything. Create it first.`] : []),
      ...(missing.length > 0
        ? [
            `${use}, whose permissions are beyond the policy. Take back the patch or config, or use another account.`,
          ]
        : []),
      ...missing,
    ];
    return needs.map((need) => ({ objects: [object], needs: need }));
  });
}
