import type { ObjectCondition } from './builtin.ts';
import { sameJson } from './hash.ts';

/** RFC 3339 in whole seconds, as Kubernetes writes times. */
export function timestamp(date = new Date()): string {
  return `${date.toISOString().slice(0, 19)}Z`;
}

export function conditionOf<T extends { type?: string }>(
  conditions: T[] | undefined,
  type: string,
): T | undefined {
  return conditions?.find((condition) => condition.type === type);
}

export function isTrue(conditions: ObjectCondition[] | undefined, type: string): boolean {
  return conditionOf(conditions, type)?.status === 'True';
}

/** Dates each condition by the last change of its status. */
export function dated<T extends ObjectCondition>(
  conditions: T[],
  previous: Partial<ObjectCondition>[] | undefined,
): (T & { lastTransitionTime: string })[] {
  return conditions.map((condition) => {
    const before = conditionOf(previous, condition.type);
    const since = before?.status === condition.status ? before.lastTransitionTime : undefined;
    return { ...condition, lastTransitionTime: since ?? timestamp() };
  });
}

/** Adds a time of last update, which moves only when something else does. */
export function withUpdateTime<Field extends string, T extends object>(
  field: Field,
  next: T,
  previous: Partial<Record<Field, string>> | undefined,
): T & Record<Field, string> {
  const at = (time: string) => ({ ...next, [field]: time }) as T & Record<Field, string>;
  const unchanged = at(previous?.[field] ?? '');
  return sameJson(unchanged, previous) ? unchanged : at(timestamp());
}
