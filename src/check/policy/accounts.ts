// Whoever decides what a pod runs has the permissions of its ServiceAccount, and of every token that it can read.
import type { PolicyRule } from '../../meta/builtin.ts';
import { sameJson } from '../../meta/hash.ts';
import type { Manifest } from '../../meta/object.ts';
import { identityOf } from '../../meta/resource.ts';
import {
  accountsOfPod,
  behaviourOf,
  isReadBy,
  podSpecsOf,
  referencesOf,
  tokenAccountOf,
  workloadsAmong,
} from './pods.ts';

export interface Account {
  name: string;
  namespace: string;
}

/** What one binding gives, in its namespace or cluster-wide. */
export interface Grant {
  namespace?: string;
  rules: PolicyRule[];
}

/** An object that the team has customized, and the pods that it affects. */
interface Exposure {
  object: Manifest;
  pods: { accounts: string[]; secrets: string[] }[];
  /** The ServiceAccounts that the platform team's bundle names there. */
  published: string[];
}

/** A ServiceAccount that the team could act as through an object. */
export interface AccountUse {
  object: Manifest;
  account: Account;
  /** The ServiceAccount does not exist and is not the install's own, so it could later be granted anything. */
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

/** `tokenOf` gives the ServiceAccount whose token is in a Secret that the cluster has already. */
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
