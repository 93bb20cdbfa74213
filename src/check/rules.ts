// Whether RBAC rules that are granted cover those that are wanted, by Kubernetes' own semantics.
import type { PolicyRule } from '../meta/builtin.ts';
import { compareText } from '../text/prose.ts';

/** A rule that stands for more combinations than this is covered only by one rule that covers it whole. */
const MOST_COMBINATIONS = 20_000;

export function isCovered(wanted: PolicyRule, granted: PolicyRule[]): boolean {
  return uncovered([wanted], granted).length === 0;
}

/** Just the part of the wanted rules that is not granted, in few rules and a stable order. */
export function uncovered(wanted: PolicyRule[], granted: PolicyRule[]): PolicyRule[] {
  const isGranted = (rule: PolicyRule) => granted.some((other) => coversWhole(other, rule));
  const missing = wanted
    .filter((rule) => combinationsOf(rule) > 0 && !isGranted(rule))
    .flatMap((rule) =>
      combinationsOf(rule) > MOST_COMBINATIONS ? [rule] : atomsOf(rule).filter((atom) => !isGranted(atom)),
    );
  const fields = ['resourceNames', 'verbs', 'resources', 'nonResourceURLs'] as const;
  return fields.reduce(mergedBy, missing).sort((a, b) => compareText(JSON.stringify(a), JSON.stringify(b)));
}

function combinationsOf(rule: PolicyRule): number {
  const { verbs, apiGroups = [], resources = [], resourceNames, nonResourceURLs = [] } = rule;
  return (
    verbs.length *
    (apiGroups.length * resources.length * (resourceNames?.length || 1) + nonResourceURLs.length)
  );
}

/** Rules of one verb on one object, resource or path. */
function atomsOf(rule: PolicyRule): PolicyRule[] {
  const { verbs, apiGroups = [], resources = [], resourceNames, nonResourceURLs = [] } = rule;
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
export function coversWhole(granted: PolicyRule, wanted: PolicyRule): boolean {
  const { verbs, apiGroups = [], resources = [], resourceNames = [], nonResourceURLs = [] } = wanted;
  const coversNames =
    !granted.resourceNames?.length ||
    (resourceNames.length > 0 && resourceNames.every((name) => granted.resourceNames?.includes(name)));
  const coversResources =
    apiGroups.length * resources.length === 0 ||
    (coversNames &&
      apiGroups.every((group) => includes(granted.apiGroups, group)) &&
      resources.every((resource) => allowsResource(granted, resource)));
  return (
    verbs.every((verb) => includes(granted.verbs, verb)) &&
    coversResources &&
    nonResourceURLs.every((url) => allowsUrl(granted, url))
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
  return nonResourceURLs.some((granted) => {
    let end = granted.length;
    while (granted[end - 1] === '*') end--;
    return granted === url || (end < granted.length && url.startsWith(granted.slice(0, end)));
  });
}
