// Makes objects that were written for one namespace follow the install namespace.
import { INSTALL_NAMESPACE, NAMESPACE_ANNOTATION } from '../api/bundle-extension.ts';
import { crds, namespaces, serviceAccounts, services } from '../meta/builtin.ts';
import { type Manifest, stamped } from '../meta/object.ts';
import { isKind } from '../meta/resource.ts';
import { mapStrings, type Path, recordsAt, textAt, valueAt } from '../meta/strings.ts';
import { isJob, isServer } from '../meta/workloads.ts';
import { isClusterWide } from '../render/extension/kinds.ts';
import { listOf } from '../text/prose.ts';
import { nameOf, type Session } from './packaging.ts';

/** Kubernetes keeps this Role in kube-system, so a binding to it is of use only there. */
const AUTHENTICATION_READER = 'extension-apiserver-authentication-reader';
const SHARED_NAMESPACES = /^(default|kube-.*)$/;

export function relocate(
  objects: Manifest[],
  { options, note }: Pick<Session, 'options' | 'note'>,
): Manifest[] {
  const home = options.sourceNamespace ?? homeOf(objects);
  const definitions = objects.filter((object) => isKind(object, crds));
  const isAtHome = (object: Manifest) =>
    [undefined, home, INSTALL_NAMESPACE].includes(object.metadata.namespace) &&
    textAt(object, 'roleRef', 'name') !== AUTHENTICATION_READER;
  const local = objects.filter((object) => !isClusterWide(object, definitions) && isAtHome(object));
  const follow = home === INSTALL_NAMESPACE ? undefined : follower(home, local, note);

  return objects.flatMap((source) => {
    const { namespace, ...metadata } = source.metadata;
    if (isKind(source, namespaces) && [home, INSTALL_NAMESPACE].includes(metadata.name))
      return dropHome(source, note);
    const placed = withOwnSubjects({ ...source, metadata }, source, local, home);
    const object = follow ? follow(placed) : placed;
    if (!namespace || isAtHome(source) || isClusterWide(source, definitions)) return [object];
    note(`${nameOf(source)} stays in namespace ${namespace}, wherever the operator is installed.`);
    return [stamped(object, { annotations: { [NAMESPACE_ANNOTATION]: namespace } })];
  });
}

/** Where most of the workloads are, or failing that, most of the accounts. */
function homeOf(objects: Manifest[]): string {
  const groups = [isServer, isJob, (object: Manifest) => isKind(object, serviceAccounts)].map((test) =>
    objects.filter(test),
  );
  const written = (groups.find((group) => group.length > 0) ?? []).map(
    ({ metadata }) => metadata.namespace ?? INSTALL_NAMESPACE,
  );
  if (written.includes(INSTALL_NAMESPACE)) return INSTALL_NAMESPACE;
  const count = (namespace: string) => written.filter((other) => other === namespace).length;
  return written.toSorted((a, b) => count(b) - count(a))[0] ?? INSTALL_NAMESPACE;
}

function dropHome({ metadata: { labels = {} } }: Manifest, note: Session['note']): Manifest[] {
  const telling = Object.entries(labels).filter(([key]) => !/^(app\.)?kubernetes\.io\//.test(key));
  const advice = listOf(
    telling.map((label) => label.join('=')),
    { limit: Infinity },
  );
  note(
    `The source's Namespace is left out, since the Subscription's takes its place.${advice && ` It had the labels ${advice}.`}`,
  );
  return [];
}

/**
 * A subject moves only if it is an account that the source makes or runs as. An account with no namespace
 * goes wherever it is applied, so its bindings can only have guessed at one.
 */
function withOwnSubjects(object: Manifest, source: Manifest, local: Manifest[], home: string): Manifest {
  if (!object.kind.endsWith('RoleBinding')) return object;
  const isOwn = ({ name, namespace = source.metadata.namespace ?? home }: Record<string, unknown>) =>
    local.some((other) =>
      isKind(other, serviceAccounts)
        ? other.metadata.name === name && [undefined, namespace].includes(other.metadata.namespace)
        : namespace === home && (isServer(other) || isJob(other)) && accountOf(other) === name,
    );
  const subjects = recordsAt(object, 'subjects').map((subject) =>
    subject.kind === serviceAccounts.kind && isOwn(subject)
      ? { ...subject, namespace: INSTALL_NAMESPACE }
      : subject,
  );
  return { ...object, subjects };
}

function accountOf(workload: Manifest): string {
  const pod = valueAt(workload, 'spec', 'template', 'spec');
  return textAt(pod, 'serviceAccountName') ?? textAt(pod, 'serviceAccount') ?? 'default';
}

/** The namespace is often also the operator's name, so only text that plainly means the namespace is changed. */
function follower(home: string, local: Manifest[], note: Session['note']): (object: Manifest) => Manifest {
  const patterns = patternsFor(home, local);
  const names = new Set(local.map(({ metadata }) => metadata.name));
  return (object) =>
    mapStrings(object, (text, path) => {
      const isFixed = path[0] === 'subjects' || path.includes('openAPIV3Schema') || path.at(-1) === 'image';
      if (isFixed || !text.includes(home)) return text;
      if (text === home && meansNamespace(object, path, names)) return INSTALL_NAMESPACE;
      const moved = patterns.reduce(
        (result, pattern) => result.replace(pattern, () => INSTALL_NAMESPACE),
        text,
      );
      const isSetting = path.some((key) =>
        ['args', 'command', 'env', 'data', 'stringData'].includes(String(key)),
      );
      if (isSetting && !SHARED_NAMESPACES.test(home) && !names.has(home) && wordPattern(home).test(moved)) {
        note(
          `${nameOf(object)} has "${home}" at ${path.join('.')}. It is kept, so patch it if it means the namespace.`,
        );
      }
      return moved;
    });
}

function escaped(text: string): string {
  return text.replace(/[^\w-]/g, '\\$&');
}

function wordPattern(word: string): RegExp {
  return new RegExp(`(?<![\\w-])${escaped(word)}(?![\\w-])`);
}

function patternsFor(home: string, local: Manifest[]): RegExp[] {
  const anyOf = (objects: Manifest[]) =>
    `(?:${objects.map(({ metadata }) => escaped(metadata.name)).join('|') || '$^'})`;
  const word = `${escaped(home)}(?![\\w-])`;
  const service = anyOf(local.filter((object) => isKind(object, services)));
  return [
    `(?<=(?<![\\w-])${service}\\.)${word}(?!\\.(?!svc)\\w)`,
    ...(SHARED_NAMESPACES.test(home)
      ? []
      : [`(?<=\\.)${word}(?=\\.svc\\b)`, `(?<=system:serviceaccounts?:)${word}`]),
    `(?<=^|[=\\s"'])${word}(?=/${anyOf(local)}(?![\\w.:/@-]))`,
    `(?<=namespaces?["']?(?:=|: ?| )["']?)${word}(?![./])`,
  ].map((source) => new RegExp(source, 'gi'));
}

/** Of a value that is the namespace's name and nothing else. */
function meansNamespace(object: Manifest, path: Path, names: Set<string>): boolean {
  const key = path.at(-1);
  const parent = valueAt(object, ...path.slice(0, -1));
  const isNamespaceWord = (text: unknown) =>
    /namespace|(^|[-_])ns$|^kubernetes\.io\/metadata\.name$|^-n$/i.test(String(text));
  if (typeof key === 'number') {
    const list = path.at(-2);
    if (list === 'values') return isNamespaceWord(valueAt(object, ...path.slice(0, -2), 'key'));
    if (list === 'args' || list === 'command')
      return /^-[^=]*$/.test(textAt(parent, key - 1) ?? '') && isNamespaceWord(valueAt(parent, key - 1));
    return list === 'matchNames' || isNamespaceWord(list);
  }
  if (key === 'value') return isNamespaceWord(valueAt(parent, 'name'));
  // Others have things in a shared namespace too, so a reference moves only with what it refers to.
  const target = key === 'namespace' ? textAt(parent, 'name') : undefined;
  return (
    isNamespaceWord(key) &&
    (!target || names.has(target) || !SHARED_NAMESPACES.test(textAt(object, ...path) ?? ''))
  );
}
