// Which namespaces an OperatorGroup covers, and whether an operator can work with that.
import { Blocker } from '../api/blocker.ts';
import type { Csv } from '../api/csv.ts';
import { GROUP_LABEL_PREFIX } from '../api/labels.ts';
import type { OperatorGroup } from '../api/operator-group.ts';
import { ALL_NAMESPACES, isGlobal, type Scope } from '../api/scope.ts';
import type { InstallMode } from '../catalog/model.ts';
import { keyOf, type KubeObject } from '../meta/object.ts';
import { type LabelSelector, matches, selectorFault, selectsEverything } from '../meta/selector.ts';
import { listOf } from '../text/prose.ts';

export interface Namespaces {
  get(name: { name: string }): KubeObject | undefined;
  list(): KubeObject[];
}

/** With `selectsByLabel`, webhooks go by the label that Steward puts on each target, not by the group's own selector. */
export function scopeOf(
  namespace: string,
  groups: OperatorGroup[],
  namespaces: Namespaces,
  { selectsByLabel = false } = {},
): Scope {
  const group = onlyGroup(namespace, groups);
  const targets = targetsOf(group, namespaces);
  const isLive = (name: string) => {
    const found = namespaces.get({ name });
    return found !== undefined && !found.metadata.deletionTimestamp;
  };
  return {
    namespace,
    group: group.metadata.name,
    targets,
    liveTargets: targets.filter(isLive),
    selector: isGlobal(targets) ? undefined : selectorOf(group, selectsByLabel),
    serviceAccount: group.spec?.serviceAccountName || undefined,
  };
}

function onlyGroup(namespace: string, groups: OperatorGroup[]): OperatorGroup {
  const [group, second] = groups;
  if (!group) {
    throw new Blocker(
      'NoOperatorGroup',
      `Namespace ${namespace} has no OperatorGroup, which says where its operators work. ` +
        `Create one there, for example with spec.targetNamespaces: [${namespace}].`,
    );
  }
  if (second) {
    const names = listOf(groups.map(({ metadata }) => metadata.name).sort());
    throw new Blocker(
      'TooManyOperatorGroups',
      `Namespace ${namespace} has ${groups.length} OperatorGroups, ${names}, but must have exactly one. Delete all but one.`,
    );
  }
  return group;
}

export function targetsOf({ metadata, spec = {} }: OperatorGroup, namespaces: Namespaces): string[] {
  const { targetNamespaces = [], selector = {} } = spec;
  const invalid = (fault: string) =>
    new Blocker('UnsupportedOperatorGroup', `OperatorGroup ${keyOf(metadata)} is invalid: ${fault}.`);

  if (targetNamespaces.includes(ALL_NAMESPACES)) {
    throw invalid(
      'spec.targetNamespaces contains an empty name. To target all namespaces, leave the field out',
    );
  }
  // A comma in a name would widen the list that the operator reads from its pod's annotation.
  const malformed = targetNamespaces.find((name) => !/^[a-z0-9-]{1,63}$/.test(name));
  if (malformed) throw invalid(`"${malformed}" is not a namespace's name. List each one by itself`);
  if (targetNamespaces.length > 0) return [...new Set(targetNamespaces)].sort();

  const fault = selectorFault(selector);
  if (fault) throw invalid(`in spec.selector, ${fault}`);
  if (selectsEverything(selector)) return [ALL_NAMESPACES];
  return namespaces
    .list()
    .filter((namespace) => matches(selector, namespace.metadata.labels))
    .map((namespace) => namespace.metadata.name)
    .sort();
}

function selectorOf({ metadata, spec }: OperatorGroup, byLabel: boolean): LabelSelector | undefined {
  return byLabel || spec?.targetNamespaces?.length
    ? { matchLabels: { [GROUP_LABEL_PREFIX + metadata.uid]: '' } }
    : spec?.selector;
}

/** The install modes that an operator must support. Throws a Blocker for a scope that no operator can have. */
export function modesFor({ namespace, group, targets }: Scope): InstallMode[] {
  if (targets.length === 0) {
    throw new Blocker(
      'NoTargetNamespaces',
      `The selector of OperatorGroup ${namespace}/${group} matches no namespace. Label one, or change the selector.`,
    );
  }
  if (isGlobal(targets)) return ['AllNamespaces'];
  const watchesItself = targets.includes(namespace);
  if (targets.length === 1) return [watchesItself ? 'OwnNamespace' : 'SingleNamespace'];
  return watchesItself ? ['MultiNamespace', 'OwnNamespace'] : ['MultiNamespace'];
}

export function checkInstallModes({ metadata, spec }: Csv, scope: Scope): void {
  const modes = spec.installModes ?? [];
  const repeated = modes.find(({ type }, index) => modes.findIndex((mode) => mode.type === type) < index);
  if (repeated) {
    throw new Blocker(
      'InvalidInstallModes',
      `${metadata.name} lists install mode ${repeated.type} twice. List it once.`,
    );
  }
  const supported = modes.filter((mode) => mode.supported).map(({ type }) => type);
  const missing = modesFor(scope).filter((mode) => !supported.includes(mode));
  if (missing.length === 0) return;
  const change =
    supported.join() === 'AllNamespaces'
      ? 'Have the group target all namespaces'
      : "Change the group's targets";
  throw new Blocker(
    'UnsupportedOperatorGroup',
    `OperatorGroup ${scope.group} needs install mode ${listOf(missing)}, but ${metadata.name} supports ` +
      `${listOf(supported) || 'none'}. ${change}, or install it in a namespace whose group fits.`,
  );
}

/** Whether an operator with the first targets serves every namespace of the second. */
export function covers(outer: readonly string[], inner: readonly string[]): boolean {
  return isGlobal(outer) || inner.every((namespace) => outer.includes(namespace));
}
