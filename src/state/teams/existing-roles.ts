import type { Logger } from 'pino';
import { MANAGED_LABEL, OWNER_LABELS } from '../../api/labels.ts';
import { EVERYTHING, type RoleName } from '../../check/rbac.ts';
import type { KubeClient } from '../../kube/client.ts';
import { Informer } from '../../kube/informer.ts';
import { untilAborted } from '../../kube/timing.ts';
import { clusterRoles, roles } from '../../meta/builtin.ts';
import { keyOf, type Manifest } from '../../meta/object.ts';
import { typeOf } from '../../meta/resource.ts';
import type { LabelSelector } from '../../meta/selector.ts';
import { ExistingAccounts } from './existing-accounts.ts';

/** The rules of every ClusterRole, and of the Roles that are not Steward's. They are watched only once a policy asks. */
export class ExistingRoles {
  readonly accounts: ExistingAccounts;
  readonly #clusterRoles: Informer<Manifest>;
  readonly #roles: Informer<Manifest>;
  readonly #signal: AbortSignal;
  readonly #consulted = new Set<string>();
  #isRunning = false;

  constructor(client: KubeClient, log: Logger, signal: AbortSignal) {
    const transform = ({
      metadata: { name, namespace, uid, resourceVersion, labels },
      rules,
      aggregationRule,
      ...type
    }: Manifest) => ({
      ...typeOf(type),
      metadata: { name, namespace, uid, resourceVersion, labels },
      rules,
      aggregationRule,
    });
    const indexes = { aggregating: ({ aggregationRule }: Manifest) => (aggregationRule ? ['true'] : []) };
    this.#clusterRoles = new Informer(client, clusterRoles, { log, transform, indexes });
    this.#roles = new Informer(client, roles, { log, transform, labelSelector: `${MANAGED_LABEL}!=true` });
    this.#signal = signal;
    this.accounts = new ExistingAccounts(client, log, signal);
  }

  async ready(): Promise<void> {
    const informers = [this.#clusterRoles, this.#roles];
    if (!this.#isRunning) for (const informer of informers) void informer.run(this.#signal);
    this.#isRunning = true;
    await untilAborted(Promise.all(informers.map(({ synced }) => synced)), this.#signal);
  }

  /** A role with its aggregated rules. A team decides what its group's roles aggregate, so those count as granting everything. */
  get(name: RoleName): Manifest | undefined {
    this.#consulted.add(keyOf(name));
    const role = name.kind === clusterRoles.kind ? this.#clusterRoles.get(name) : this.#roles.get(name);
    const isGroups = role?.metadata.labels?.[OWNER_LABELS.kind] === 'OperatorGroup';
    return role && { ...role, aggregationRule: undefined, rules: isGroups ? EVERYTHING : role.rules };
  }

  /** An aggregated ClusterRole, with the rules that it really has. */
  aggregate(name: RoleName): Manifest | undefined {
    const role = name.kind === clusterRoles.kind ? this.#clusterRoles.get(name) : undefined;
    if (!role?.aggregationRule) return undefined;
    this.#consulted.add(keyOf(name));
    return { ...role, aggregationRule: undefined };
  }

  aggregating(): LabelSelector[] {
    return this.#clusterRoles
      .byIndex('aggregating', 'true')
      .flatMap(
        ({ aggregationRule }) =>
          (aggregationRule as { clusterRoleSelectors?: LabelSelector[] }).clusterRoleSelectors ?? [],
      );
  }

  /** Reports a change to a role or an account that has been asked for. */
  onChange(listener: () => void): void {
    this.accounts.onChange(listener);
    for (const informer of [this.#clusterRoles, this.#roles]) {
      informer.onChange((current, previous) => {
        const { metadata } = current ?? previous ?? {};
        if (metadata && this.#consulted.has(keyOf(metadata))) listener();
      });
    }
  }
}
