// Whether RBAC rules that are held cover those that are wanted, by Kubernetes' own semantics.
import type { PolicyRule } from '../meta/builtin.ts';
import { compareText } from '../text/prose.ts';

/** A rule that stands for more combinations than this is covered only by one rule that covers it whole. */
const MOST_COMBINATIONS = 20_000;

export function isCovered(wanted: PolicyRule, held: PolicyRule[]): boolean {
  return uncovered([wanted], held).length === 0;
}

/** Just the part of the wanted rules that is not held, in few rules and a stable order. */
export function uncovered(wanted: PolicyRule[], held: PolicyRule[]): PolicyRule[] {
  const isHeld = (rule: PolicyRule) => held.some((other) => coversWhole(other, rule));
  const missing = wanted
    .filter((rule) => combinationsOf(rule) > 0 && !isHeld(rule))
    .flatMap((rule) =>
      combinationsOf(rule) > MOST_COMBINATIONS ? [rule] : atomsOf(rule).filter((atom) => !isHeld(atom)),
    );
  const fields = ['resourceNames', 'verbs', 'resources', 'nonResourceURLs'] as const;
  return fields.reduce(mergedBy, missing).sort((a, b) => compareText(JSON.stringify(a), JSON.stringify(b)));
}

function combinationsOf({
  verbs,
  apiGroups = [],
  resources = [],
  resourceNames,
  nonResourceURLs = [],
}: PolicyRule): number {
  return (
    verbs.length *
    (apiGroups.length * resources.length * (resourceNames?.length || 1) + nonResourceURLs.length)
  );
}

/** Rules of one verb on one object, resource or path. */
function atomsOf({
  verbs,
  apiGroups = [],
  resources = [],
  resourceNames,
  nonResourceURLs = [],
}: PolicyRule): PolicyRule[] {
  const names = resourceNames?.length ? resourceNames.map((name) => ({ resourceNames: [name] })) : [{}];
  const subjects = [
    ...apiGroups.flatMap((group) =>
      resources.flatMap((resource) =>
        names.map((name) => ({ apiGroups: [group], resources: [resource], ...name })),
      ),
    ),
    ...nonResourceURLs.map((url) => ({ nonResourceURLs: [url] })),
  ];
  return subjects.flatMap((subject) => verbs.map((verb) => ({ ...subject, verbs: [verb] })));
}

/** Joins the rules that differ only in one field. */
function mergedBy(rules: PolicyRule[], field: keyof PolicyRule): PolicyRule[] {
  const groups = new Map<string, { rule: PolicyRule; values: Set<string> }>();
  for (const rule of rules) {
    const key = JSON.stringify({ ...rule, [field]: rule[field] && [] });
    const group = groups.get(key) ?? { rule, values: new Set() };
    for (const value of rule[field] ?? []) group.values.add(value);
    groups.set(key, group);
  }
  return [...groups.values()].map(({ rule, values }) =>
    rule[field] ? { ...rule, [field]: [...values].sort() } : rule,
  );
}

/** For a wanted rule of one verb on one resource, it is `isCovered` at a fraction of the cost. */
export function coversWhole(held: PolicyRule, wanted: PolicyRule): boolean {
  const { verbs, apiGroups = [], resources = [], resourceNames = [], nonResourceURLs = [] } = wanted;
  const coversNames =
    !held.resourceNames?.length ||
    (resourceNames.length > 0 && resourceNames.every((name) => held.resourceNames?.includes(name)));
  const coversResources =
    apiGroups.length * resources.length === 0 ||
    (coversNames &&
      apiGroups.every((group) => includes(held.apiGroups, group)) &&
      resources.every((resource) => allowsResource(held, resource)));
  return (
    verbs.every((verb) => includes(held.verbs, verb)) &&
    coversResources &&
    nonResourceURLs.every((url) => allowsUrl(held, url))
  );
}

function includes(list: string[] = [], value: string): boolean {
  return list.includes('*') || list.includes(value);
}

function allowsResource({ resources }: PolicyRule, resource: string): boolean {
  return (
    includes(resources, resource) ||
    (resource.includes('/') && includes(resources, `*${resource.slice(resource.indexOf('/'))}`))
  );
}

function allowsUrl({ nonResourceURLs = [] }: PolicyRule, url: string): boolean {
  return nonResourceURLs.some((held) => {
    let end = held.length;
    while (held[end - 1] === '*') end--;
    return held === url || (end < held.length && url.startsWith(held.slice(0, end)));
  });
}
