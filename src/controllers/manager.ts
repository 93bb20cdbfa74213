// Runs the controllers for as long as this process holds the lease.
import { once } from 'node:events';
import type { Logger } from 'pino';
import type { KubeClient } from '../kube/client.ts';
import { whileLeading } from '../kube/leader.ts';
import type { ObjectName } from '../meta/object.ts';
import { archiveController } from './archive.ts';
import { catalogSourceController } from './catalog-source/controller.ts';
import type { SourceSettings } from './catalog-source/opening.ts';
import { createContext, kubeVersionOf } from './context.ts';
import { copiedCsvController } from './copied-csvs.ts';
import { csvController } from './csv/controller.ts';
import { installPlanController } from './install-plan/controller.ts';
import { namespaceLabelController } from './namespace-labels.ts';
import { withoutOlm } from './olm-guard.ts';
import { operatorConditionController } from './operator-condition.ts';
import { operatorGroupController } from './operator-group.ts';
import { operatorController } from './operator.ts';
import { awaitPrerequisites } from './prerequisites.ts';
import { removalController } from './removal/controller.ts';
import { rollbackController } from './rollback/controller.ts';
import { subscriptionController } from './subscription/controller.ts';
import { availableOperatorController } from './team/available-operators.ts';
import { teamNamespaceController } from './team/namespace.ts';
import { teamPolicyController } from './team/policy.ts';
import { Tenure } from './tenure.ts';

export interface ManagerOptions {
  client: KubeClient;
  log: Logger;
  signal: AbortSignal;
  /** Holds the global catalogs, the lease and the stored bundles. */
  globalNamespace: string;
  sources: SourceSettings;
  identity: string;
  createNamespace?: boolean;
  /** Where this process runs, if it is to clean up when that is deleted. */
  deployment?: ObjectName;
  /** Told why the manager is not ready, or undefined once it is. A standby is ready. */
  onReadiness: (obstacle: string | undefined) => void;
}

/** Resolves after the signal aborts and all work has ended. Rejects if the lease is lost, or OLM runs. */
export async function runManager(options: ManagerOptions): Promise<void> {
  const { client, log, signal, globalNamespace, identity, onReadiness } = options;
  await awaitPrerequisites(client, globalNamespace, { ...options, onObstacle: onReadiness });
  if (signal.aborted) return;
  onReadiness(undefined);
  const lease = { name: 'steward', namespace: globalNamespace };
  const tenure = new Tenure(options);
  await withoutOlm({ ...options, signal: tenure.signal }, (alone) =>
    whileLeading({ client, lease, identity, log, signal: alone }, (leading) =>
      tenure.serve(() => lead(leading, options)),
    ),
  );
}

async function lead(signal: AbortSignal, options: ManagerOptions): Promise<void> {
  const { log, sources, onReadiness } = options;
  const context = createContext({ ...options, signal });
  const { cluster } = context;

  // The controllers listen before the caches fill, so each existing object is reconciled once.
  const queues = [
    catalogSourceController(context, sources),
    subscriptionController(context),
    installPlanController(context),
    csvController(context),
    rollbackController(context),
    removalController(context),
    operatorGroupController(context),
    namespaceLabelController(context),
    operatorConditionController(context),
    operatorController(context),
    archiveController(context),
    teamPolicyController(context),
    teamNamespaceController(context),
    availableOperatorController(context),
    copiedCsvController(context),
  ];
  onReadiness('The caches are filling.');
  cluster.kubeVersion = await kubeVersionOf(options.client);
  const { synced, stopped } = cluster.run();
  if (!signal.aborted) await Promise.race([synced, once(signal, 'abort')]);
  if (!signal.aborted) {
    onReadiness(undefined);
    log.info({ kubernetes: cluster.kubeVersion }, 'ready');
  }
  await Promise.all([stopped, ...queues.map((queue) => queue.run(signal))]);
}
