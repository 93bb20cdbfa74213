// Which TeamPolicies govern a namespace.
import { GOVERNED_ANNOTATION } from '../../api/labels.ts';
import { isGlobal, type Scope } from '../../api/scope.ts';
import type { TeamPolicy } from '../../api/team-policy.ts';
import type { Informer } from '../../kube/informer.ts';
import type { KubeObject, Manifest } from '../../meta/object.ts';
import { matches } from '../../meta/selector.ts';
import { compareText } from '../../text/prose.ts';

export class Policies {
  readonly cache: Informer<TeamPolicy>;
  readonly #namespaces: Informer<Manifest>;

  constructor(cache: Informer<TeamPolicy>, namespaces: Informer<Manifest>) {
    this.cache = cache;
    this.#namespaces = namespaces;
  }

  /** Each of them must allow whatever is done there. */
  of(namespace: string): TeamPolicy[] {
    return this.cache
      .list()
      .filter((policy) => this.selects(policy, namespace))
      .sort((a, b) => compareText(a.metadata.name, b.metadata.name));
  }

  govern(namespace: string): boolean {
    return this.cache.list().some((policy) => this.selects(policy, namespace));
  }

  wasGoverned(name: string): boolean {
    return isMarked(this.#namespaces.get({ name }));
  }

  /** Whether what is written in the namespace may be a team's, which stays so until an admin clears its mark. */
  distrust(namespace: string): boolean {
    return this.govern(namespace) || this.wasGoverned(namespace);
  }

  /** Whether the catalogs of a namespace are ones that the team which installs from them could have written. */
  areTeams(catalogNamespace: string, home: string): boolean {
    return catalogNamespace === home && this.distrust(home);
  }

  selects({ spec }: TeamPolicy, name: string): boolean {
    const namespace = this.#namespaces.get({ name });
    return namespace !== undefined && matches(spec.namespaceSelector, namespace.metadata.labels);
  }

  /** Whether an operator in one namespace may act in another. */
  letReach(home: string, target: string): boolean {
    return this.of(home).every((policy) => this.selects(policy, target));
  }

  /** The targets whose data a Subscription may give up: all of them, unless some are beyond its team. */
  ownTargets({ namespace: home, targets }: Pick<Scope, 'namespace' | 'targets'>): string[] {
    const [policy] = this.of(home);
    return (policy && isGlobal(targets) ? this.namespacesOf(policy) : targets).filter((target) =>
      this.letReach(home, target),
    );
  }

  namespacesOf({ spec }: TeamPolicy): string[] {
    return this.#namespaces
      .list()
      .flatMap(({ metadata }) => (matches(spec.namespaceSelector, metadata.labels) ? metadata.name : []));
  }

  /** Reports each namespace whose limits, or whose team's namespaces, may have changed. */
  onChange(listener: (namespace: string) => void): void {
    const report = (policies: (TeamPolicy | undefined)[]) =>
      new Set(policies.flatMap((policy) => (policy ? this.namespacesOf(policy) : []))).forEach((namespace) =>
        listener(namespace),
      );
    this.cache.onChange((current, previous) => {
      const versionOf = (policy?: TeamPolicy) => `${policy?.metadata.uid} ${policy?.metadata.generation}`;
      if (versionOf(current) !== versionOf(previous)) report([current, previous]);
    });
    this.#namespaces.onChange((current, previous) => {
      const isIn = ({ spec }: TeamPolicy, namespace?: KubeObject) =>
        namespace !== undefined && matches(spec.namespaceSelector, namespace.metadata.labels);
      const crossed = this.cache.list().filter((policy) => isIn(policy, current) !== isIn(policy, previous));
      if (crossed.length === 0 && (!isMarked(previous) || isMarked(current))) return;
      listener((current ?? previous)?.metadata.name ?? '');
      report(crossed);
    });
  }
}

function isMarked(namespace: KubeObject | undefined): boolean {
  return namespace?.metadata.annotations?.[GOVERNED_ANNOTATION] !== undefined;
}
