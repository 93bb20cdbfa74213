// Changing the Subscription of an operator that is there already.
import validRange from 'semver/ranges/valid.js';
import {
  COMPONENT_PREFIX,
  GENERATED_BY_ANNOTATION,
  MANAGED_LABEL,
  NAMESPACE_UID_ANNOTATION,
  UNNEEDED_ANNOTATION,
} from '../../api/labels.ts';
import { type Subscription, subscriptions } from '../../api/subscription.ts';
import { sameJson } from '../../meta/hash.ts';
import { keyOf, pickKeys, type StringMap } from '../../meta/object.ts';
import { typeOf } from '../../meta/resource.ts';
import { listOf } from '../../text/prose.ts';
import type { Access } from '../access.ts';
import { Declined, type Operation } from '../model.ts';
import { commandFor, nameOf, type Operator } from '../operators.ts';

type Spec = Subscription['spec'];

const TOOLS_KEYS = [
  MANAGED_LABEL,
  GENERATED_BY_ANNOTATION,
  NAMESPACE_UID_ANNOTATION,
  UNNEEDED_ANNOTATION,
  'kubectl.kubernetes.io/last-applied-configuration',
];

/** The Subscription without what the API server and the manager added. A field of `changes` that is undefined is dropped. */
export function manifestOf({ metadata, spec }: Subscription, changes: Partial<Spec> = {}): Subscription {
  const own = (map?: StringMap) => {
    const kept = pickKeys(map, (key) => !TOOLS_KEYS.includes(key) && !key.startsWith(COMPONENT_PREFIX));
    return Object.keys(kept).length > 0 ? kept : undefined;
  };
  const { name, namespace, labels, annotations } = metadata;
  return {
    ...typeOf(subscriptions),
    metadata: { name, namespace, labels: own(labels), annotations: own(annotations) },
    spec: { ...spec, ...changes },
  };
}

/** Throws unless the manager would act on a change to its Subscription. */
export function changeable(operator: Operator): Subscription {
  const { subscription, name, namespace } = operator;
  if (!subscription) {
    const fix =
      operator.package &&
      ` Subscribe first, which keeps it running: ${commandFor('install', { namespace, name: operator.package })}`;
    throw new Declined(`${name} has no Subscription.${fix ?? ''}`);
  }
  if (subscription.metadata.deletionTimestamp)
    throw new Declined(`${name} is being removed. Wait until it is gone.`);
  if (subscription.spec.suspend) throw new Declined(suspension(operator));
  return subscription;
}

export function suspension({ name, namespace }: Operator): string {
  return `${name} is suspended. To lift that: kubectl -n ${namespace} patch subscription ${name} --type merge -p '{"spec":{"suspend":null}}'`;
}

/** The fields that differ, as a merge patch. */
export function changedFields(live: Spec, wanted: Spec): Record<string, unknown> {
  const fields = Object.keys({ ...live, ...wanted }) as (keyof Spec)[];
  return Object.fromEntries(
    fields.flatMap((field) => (sameJson(live[field], wanted[field]) ? [] : [[field, wanted[field] ?? null]])),
  );
}

/** Writes the fields that differ, with the annotations, and only to the Subscription that was read. Says what it wrote. */
export async function rewrite(
  { client }: Access,
  live: Subscription,
  wanted: Spec,
  annotations?: StringMap,
): Promise<string[]> {
  const spec = changedFields(live.spec, wanted);
  const phrases = Object.entries(spec).map(([field, value]) =>
    typeof value === 'string' ? `spec.${field} is now ${value}` : `spec.${field} is cleared`,
  );
  if (phrases.length === 0) return [];
  await client.patch(subscriptions, live.metadata, {
    metadata: { uid: live.metadata.uid, annotations },
    spec,
  });
  return [`Subscription ${keyOf(live.metadata)}: ${listOf(phrases)}.`];
}

export function operationFor(goal: Operation['goal'], operator: Operator, written: string[]): Operation {
  return { ...nameOf(operator), goal, from: operator.csv?.metadata.name, written };
}

export function checkRange(version: string | undefined): void {
  if (version && !validRange(version))
    throw new Declined(
      `"${version}" is neither a version nor a range. Write it like 1.4.2, ^1.4 or ">=1.2 <2".`,
    );
}
