// What an upgrade changes that the person who approves it should know of.
import type { PolicyRule } from '../meta/builtin.ts';
import type { Manifest } from '../meta/object.ts';
import { imagesOf } from '../meta/workloads.ts';
import { isCovered } from './rules.ts';

const EVERYWHERE = 'cluster-wide';

/** What one binding gives. Of a role that is not among the objects, only the name is known. */
interface Grant {
  place: string;
  role: string;
  rules?: PolicyRule[];
}

/** Both sides are the rendered objects of an install. */
export function differences(before: Manifest[], after: Manifest[]) {
  const [imagesBefore, imagesAfter] = [imagesOf(before), imagesOf(after)];
  const [grantsBefore, grantsAfter] = [grantsOf(before), grantsOf(after)];
  return {
    imagesAdded: imagesAfter.filter((image) => !imagesBefore.includes(image)),
    imagesRemoved: imagesBefore.filter((image) => !imagesAfter.includes(image)),
    permissionsGained: beyond(grantsAfter, grantsBefore),
    permissionsLost: beyond(grantsBefore, grantsAfter),
  };
}

function grantsOf(objects: Manifest[]): Grant[] {
  return objects
    .filter(({ kind }) => kind.endsWith('RoleBinding'))
    .map(({ metadata: { namespace }, roleRef }) => {
      const { kind, name } = (roleRef ?? {}) as { kind?: string; name?: string };
      const role = objects.find(
        ({ metadata, ...type }) =>
          type.kind === kind &&
          metadata.name === name &&
          (kind !== 'Role' || metadata.namespace === namespace),
      );
      return {
        place: namespace ? `in ${namespace}` : EVERYWHERE,
        role: `${kind} ${name}`,
        rules: role && !role.aggregationRule ? ((role.rules ?? []) as PolicyRule[]) : undefined,
      };
    });
}

/** One line for each resource in each place, with the verbs that the other grants do not give. */
function beyond(grants: Grant[], others: Grant[]): string[] {
  const verbsByLine = new Map<string, Set<string>>();
  for (const { place, role, rules } of grants) {
    const reaching = others.filter((other) => other.place === place || other.place === EVERYWHERE);
    if (!rules && !reaching.some((other) => other.role === role)) {
      verbsByLine.set(`${place}: all that ${role} grants`, new Set());
    }
    const held = reaching.flatMap((other) => other.rules ?? []);
    for (const atom of (rules ?? []).flatMap(atomsOf).filter((rule) => !isCovered(rule, held))) {
      const line = `${place}: ${subjectOf(atom)}`;
      verbsByLine.set(line, new Set([...(verbsByLine.get(line) ?? []), ...atom.verbs]));
    }
  }
  return [...verbsByLine]
    .map(([line, verbs]) => (verbs.size > 0 ? `${line} (${[...verbs].sort().join(', ')})` : line))
    .sort();
}

/** Rules of one verb on one resource or path. */
function atomsOf({ verbs, apiGroups, resources, resourceNames, nonResourceURLs }: PolicyRule): PolicyRule[] {
  const subjects = [
    ...(nonResourceURLs ?? []).map((url) => ({ nonResourceURLs: [url] })),
    ...(apiGroups ?? []).flatMap((group) =>
      (resources ?? []).map((resource) => ({ apiGroups: [group], resources: [resource], resourceNames })),
    ),
  ];
  return subjects.flatMap((subject) => verbs.map((verb) => ({ ...subject, verbs: [verb] })));
}

function subjectOf({
  apiGroups: [group] = [],
  resources: [resource = ''] = [],
  ...rule
}: PolicyRule): string {
  const names = rule.resourceNames?.length ? ` named ${rule.resourceNames.join(', ')}` : '';
  return (
    rule.nonResourceURLs?.[0] ??
    `${group ? resource.replace(/(?=\/)|$/, () => `.${group}`) : resource}${names}`
  );
}
