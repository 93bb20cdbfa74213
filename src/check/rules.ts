// Whether RBAC rules that are held cover one that is wanted, by Kubernetes' own semantics.
import type { PolicyRule } from '../meta/builtin.ts';

export function isCovered(wanted: PolicyRule, held: PolicyRule[]): boolean {
  const names = wanted.resourceNames?.length ? wanted.resourceNames : [undefined];
  return wanted.verbs.every((verb) => {
    const rules = held.filter(({ verbs }) => includes(verbs, verb));
    const coversUrl = (url: string) => rules.some((rule) => allowsUrl(rule, url));
    const coversResource = (group: string, resource: string) =>
      names.every((name) => rules.some((rule) => allowsResource(rule, group, resource, name)));
    return (
      (wanted.nonResourceURLs ?? []).every(coversUrl) &&
      (wanted.apiGroups ?? []).every((group) =>
        (wanted.resources ?? []).every((resource) => coversResource(group, resource)),
      )
    );
  });
}

function includes(list: string[] = [], value: string): boolean {
  return list.includes('*') || list.includes(value);
}

function allowsResource(rule: PolicyRule, group: string, resource: string, name?: string): boolean {
  const subresource = resource.split('/')[1];
  return (
    includes(rule.apiGroups, group) &&
    (includes(rule.resources, resource) ||
      (subresource !== undefined && includes(rule.resources, `*/${subresource}`))) &&
    (!rule.resourceNames?.length || (name !== undefined && rule.resourceNames.includes(name)))
  );
}

function allowsUrl({ nonResourceURLs = [] }: PolicyRule, url: string): boolean {
  return nonResourceURLs.some(
    (held) => held === url || (held.endsWith('*') && url.startsWith(held.slice(0, -1))),
  );
}
