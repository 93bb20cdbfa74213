// Lets the leader clean up when Steward is removed, though kubectl and Helm delete its account and rights at the
// same moment as its pods. A finalizer keeps the account, and roles that are in no manifest keep the few rights
// that cleaning up takes. The garbage collector removes those roles if the leader cannot.
import type { Logger } from 'pino';
import { REMOVAL_FINALIZER } from '../api/labels.ts';
import { planTeardown, REMOVAL_ROLE, ruleFor, runTasks, TEARDOWN_RULES } from '../apply/remove/teardown.ts';
import type { KubeClient } from '../kube/client.ts';
import { dropFinalizer } from '../kube/finalizers.ts';
import { Informer } from '../kube/informer.ts';
import { LEASES } from '../kube/lease.ts';
import { WorkQueue } from '../kube/queue.ts';
import {
  clusterRoleBindings,
  clusterRoles,
  deployments,
  namespaces,
  type PolicyRule,
  RBAC_GROUP,
  roleBindings,
  roles,
  serviceAccounts,
} from '../meta/builtin.ts';
import { keyOf, type KubeObject, type ObjectName } from '../meta/object.ts';
import { typeOf } from '../meta/resource.ts';

interface SelfCleanupOptions {
  client: KubeClient;
  log: Logger;
  signal: AbortSignal;
  /** It shares its name with its ServiceAccount. Without one, the manager never cleans up. */
  deployment?: ObjectName;
}

export class SelfCleanup {
  /** Aborts at shutdown, or when the leader sees its account deleted. */
  readonly signal: AbortSignal;
  readonly #options: SelfCleanupOptions;
  readonly #removal = new AbortController();

  constructor(options: SelfCleanupOptions) {
    this.#options = options;
    this.signal = AbortSignal.any([options.signal, this.#removal.signal]);
  }

  /** Runs under the lease, so that no controller puts back what is cleaned up. */
  async serve(lead: () => Promise<void>): Promise<void> {
    const { deployment: self } = this.#options;
    if (!self) return lead();
    // A standby gets the lease from the leader that has cleaned up, and its token works for some seconds more.
    if (isGoing(await this.#options.client.get(serviceAccounts, self, { metadataOnly: true }))) {
      this.#removal.abort();
      return this.#leaveIfRemoved(self);
    }
    const ended = new AbortController();
    const holding = this.#holdAccount(self, ended.signal);
    try {
      await lead();
    } finally {
      ended.abort();
      await holding;
      if (this.signal.aborted) await this.#leaveIfRemoved(self);
    }
  }

  async #holdAccount(self: ObjectName, signal: AbortSignal): Promise<void> {
    const { log } = this.#options;
    const client = this.#options.client.withSignal(signal);
    const accounts = new Informer(client, serviceAccounts, {
      namespace: self.namespace,
      fieldSelector: `metadata.name=${self.name}`,
      metadataOnly: true,
      log,
    });
    let grantedTo: string | undefined;
    const reconcile = async () => {
      const account = accounts.get(self);
      if (!account || account.metadata.deletionTimestamp) return this.#removal.abort();
      const { uid, resourceVersion, finalizers = [] } = account.metadata;
      if (grantedTo !== uid) await grantRemoval(client, account);
      grantedTo = uid;
      if (finalizers.includes(REMOVAL_FINALIZER)) return;
      const metadata = { resourceVersion, finalizers: [...finalizers, REMOVAL_FINALIZER] };
      await client.patch(serviceAccounts, self, { metadata });
    };
    const queue = new WorkQueue({ name: 'self-cleanup', concurrency: 1, log, reconcile });
    accounts.onChange(() => queue.add(self.name));
    await Promise.all([accounts.run(signal), queue.run(signal)]);
  }

  async #leaveIfRemoved(self: ObjectName): Promise<void> {
    const { client, log } = this.#options;
    try {
      const [deployment, account, home] = await Promise.all([
        client.get(deployments, self, { metadataOnly: true }),
        client.get(serviceAccounts, self, { metadataOnly: true }),
        client.get(namespaces, { name: self.namespace ?? '' }, { metadataOnly: true }),
      ]);
      if (![deployment, account, home].some(isGoing)) return;
      log.info({ deployment: keyOf(self) }, 'Steward is being removed; cleaning up');
      await runTasks(await planTeardown(client));
      // A namespace that is going may have lost the Role already, and takes the ClusterRole with it.
      if (!isGoing(home)) await client.delete(clusterRoles, { name: REMOVAL_ROLE });
      await dropFinalizer(client, serviceAccounts, { metadata: self }, REMOVAL_FINALIZER);
      log.info('cleaned up');
    } catch (err) {
      log.error({ err }, 'cannot clean up; if Steward is being removed, finish with: steward setup --remove');
    }
  }
}

function isGoing(object: KubeObject | undefined): boolean {
  return !object || object.metadata.deletionTimestamp !== undefined;
}

/** The last act, letting the account go, is allowed by a Role that goes with the account. */
async function grantRemoval(client: KubeClient, account: KubeObject): Promise<void> {
  const { name, namespace = '' } = account.metadata;
  const home = await client.get(namespaces, { name: namespace }, { metadataOnly: true });
  if (!home) return;
  const release = ruleFor(serviceAccounts, ['get', 'list', 'watch', 'patch'], name);
  const rules = [
    ...TEARDOWN_RULES,
    release,
    ruleFor(deployments, ['get'], name),
    ruleFor(namespaces, ['get'], namespace),
    ruleFor(LEASES, ['get', 'update'], 'steward'),
  ];

  async function grant(owner: KubeObject, granted: PolicyRule[]): Promise<void> {
    const place = owner.metadata.namespace;
    const [roleKind, bindingKind] = place ? [roles, roleBindings] : [clusterRoles, clusterRoleBindings];
    const ownedBy = (object: KubeObject) => ({
      name: REMOVAL_ROLE,
      namespace: place,
      ownerReferences: [{ ...typeOf(object), name: object.metadata.name, uid: object.metadata.uid ?? '' }],
    });
    const wanted = { ...typeOf(roleKind), metadata: ownedBy(owner), rules: granted };
    const role = await client.apply(roleKind, wanted);
    const binding = {
      ...typeOf(bindingKind),
      metadata: ownedBy(role),
      roleRef: { apiGroup: RBAC_GROUP, kind: roleKind.kind, name: REMOVAL_ROLE },
      subjects: [{ kind: serviceAccounts.kind, name, namespace }],
    };
    await client.apply(bindingKind, binding);
  }
  await grant(home, rules);
  await grant(account, [release]);
}
