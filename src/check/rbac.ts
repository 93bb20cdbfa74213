// Reads roles and bindings as a bundle or a patch may have left them, which need not be well formed.
import { isRole, type PolicyRule, serviceAccounts } from '../meta/builtin.ts';
import { isRecord, type Manifest } from '../meta/object.ts';
import { asText, fieldOf, recordsAt } from '../meta/strings.ts';

export const EVERYTHING: PolicyRule[] = [
  { apiGroups: ['*'], resources: ['*'], verbs: ['*'] },
  { nonResourceURLs: ['*'], verbs: ['*'] },
];

export interface RoleName {
  kind: string;
  name: string;
  namespace?: string;
}

export function roleNamedBy(binding: Manifest): RoleName {
  const reference = fieldOf(binding, 'roleRef');
  const [kind, name] = [asText(fieldOf(reference, 'kind')), asText(fieldOf(reference, 'name'))];
  return { kind, name, namespace: kind === 'Role' ? binding.metadata.namespace : undefined };
}

/** A ServiceAccount, in the form that `subjectsOf` gives. */
export function subjectOf({ namespace, name }: { namespace: string; name: string }): string {
  return `User system:serviceaccount:${namespace}:${name}`;
}

/** Each as its kind and name. A ServiceAccount is given as the user that it is. */
export function subjectsOf(binding: Manifest): string[] {
  return recordsAt(binding, 'subjects').map(({ kind, name, namespace }) =>
    kind === serviceAccounts.kind
      ? subjectOf({ namespace: asText(namespace || binding.metadata.namespace), name: asText(name) })
      : `${asText(kind)} ${asText(name)}`,
  );
}

export function findRole({ kind, name, namespace }: RoleName, objects: Manifest[]): Manifest | undefined {
  return objects.find(
    (object) =>
      isRole(object) &&
      object.kind === kind &&
      object.metadata.name === name &&
      object.metadata.namespace === namespace,
  );
}

/** An aggregated role can later gain any rule. */
export function rulesOf(role: Manifest): PolicyRule[] {
  return fieldOf(role, 'aggregationRule') ? EVERYTHING : writtenRulesOf(role);
}

export function writtenRulesOf(role: Manifest): PolicyRule[] {
  return listAt(role, 'rules').map((rule) => {
    const fields = ['apiGroups', 'resources', 'resourceNames', 'nonResourceURLs'].map(
      (field) => [field, textsAt(rule, field)] as const,
    );
    return {
      ...Object.fromEntries(fields.filter(([, values]) => values.length > 0)),
      verbs: textsAt(rule, 'verbs'),
    };
  });
}

export function textsAt(value: unknown, name: string): string[] {
  return listAt(value, name).map(asText);
}

/** Unlike `recordsAt`, reads as leniently as Steward's writer, which fixes the case of a name and makes a list of a single item. */
export function listAt(value: unknown, name: string): unknown[] {
  const list = fieldOf(value, name);
  return Array.isArray(list) ? list : list === undefined || list === null ? [] : [list];
}

/** Whether two keys differ only in case somewhere, so that two readers could take it two ways. */
export function isAmbiguous(value: unknown): boolean {
  if (Array.isArray(value)) return value.some(isAmbiguous);
  if (!isRecord(value)) return false;
  const keys = Object.keys(value).map((key) => key.toLowerCase());
  return new Set(keys).size < keys.length || Object.values(value).some(isAmbiguous);
}
