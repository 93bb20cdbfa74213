// The stages of a takeover, in their order. The manager does the rest when it starts: it adopts each operator.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Task } from '../../apply/remove/teardown.ts';
import type { KubeClient } from '../../kube/client.ts';
import { type Deployment, deployments, pods } from '../../meta/builtin.ts';
import { sameJson } from '../../meta/hash.ts';
import { keyOf, type ObjectName } from '../../meta/object.ts';
import { describe } from '../../meta/resource.ts';
import { formatSelector } from '../../meta/selector.ts';
import { textAt } from '../../meta/strings.ts';
import { findOlm, isMeantToRun } from '../../state/olm.ts';
import { removeCatalogServerTasks } from './catalog-servers.ts';
import { removeCopyTasks, removeFinalizerTasks, reownRbacTasks } from './copies.ts';
import { installCrdTasks } from './crds.ts';
import { placeHoldTasks } from './holds.ts';
import { removeApiServiceTasks, removePackageServerTasks } from './package-server.ts';
import { asManifest, type Saved, writeRecord } from './record.ts';
import { runStages, type Stage } from './stages.ts';
import { aggregationOf, findOlmRoles, stopAggregatingTasks } from './subscribers.ts';
import type { Survey } from './survey.ts';

const POD_TIMEOUT = 3 * 60_000;

interface Takeover {
  client: KubeClient;
  globalNamespace: string;
  survey: Survey;
  /** Takes the permission to subscribe out of `edit` and `admin`. */
  dropsOlmRoles: boolean;
}

export function stagesOf(
  { client, globalNamespace, survey, dropsOlmRoles }: Takeover,
  isUnderWay = false,
): Stage[] {
  const packageServer = survey.packageServer ?? survey.record?.packageServer;
  const stage = (title: string, tasks: (client: KubeClient) => Promise<Task[]>) => ({
    title,
    tasks: () => tasks(client),
  });
  const main = [
    // The holds come first, so that a manager that is already waiting to start finds them.
    stage('Hold the operators', () => placeHoldTasks(client, survey.operators)),
    stage("Stop OLM's controllers", () => stopOlmTasks(client, globalNamespace)),
    stage('Hold what OLM installed meanwhile', async () => (isUnderWay ? placeHoldTasks(client, []) : [])),
    stage("Install Steward's CRDs", async () => installCrdTasks(client, survey.crds)),
    stage("Remove OLM's finalizers", removeFinalizerTasks),
    stage('Re-own the RBAC that copied CSVs own', reownRbacTasks),
    stage('Delete the copied CSVs', removeCopyTasks),
    stage("Delete the package server's APIService", () => removeApiServiceTasks(client, 'OLM')),
    stage('Delete the package server', () => removePackageServerTasks(client, packageServer)),
    stage('Delete catalog pods and unpack Jobs', removeCatalogServerTasks),
  ];
  const roles = stage('Take subscribing out of edit and admin', stopAggregatingTasks);
  return [...(survey.isDone ? [] : main), ...(dropsOlmRoles ? [roles] : [])];
}

export async function takeOver(takeover: Takeover, onStage?: (title: string) => void): Promise<void> {
  const { client, globalNamespace, survey } = takeover;
  const saved = await whatToSave(takeover);
  const begun = { ...saved, state: survey.isDone ? 'Done' : 'Started' } as const;
  if (!sameJson(begun, survey.record)) await writeRecord(client, globalNamespace, begun);
  await runStages(stagesOf(takeover, true), onStage);
  if (!survey.isDone) await writeRecord(client, globalNamespace, { ...saved, state: 'Done' });
}

/** What an earlier attempt saved may be gone from the cluster by now, so the record is only ever added to. */
async function whatToSave({ client, survey, dropsOlmRoles }: Takeover): Promise<Saved> {
  const { olm, record, crds, packageServer } = survey;
  // A revert must also start a controller that someone had already stopped.
  const controllers = olm.controllers.map(({ metadata: { name, namespace }, spec }) => ({
    name,
    namespace,
    replicas: spec.replicas || 1,
  }));
  const replaced = crds.flatMap(({ live }) => (live ? asManifest(live) : []));
  const roles = dropsOlmRoles ? await findOlmRoles(client) : [];
  const firstOfEach = <T>(items: T[], nameOf: (item: T) => ObjectName) =>
    items.filter((item) => item === items.find((other) => keyOf(nameOf(other)) === keyOf(nameOf(item))));
  return {
    controllers: firstOfEach([...(record?.controllers ?? []), ...controllers], (controller) => controller),
    crds: firstOfEach([...(record?.crds ?? []), ...replaced], ({ metadata }) => metadata),
    packageServer: record?.packageServer ?? (packageServer && asManifest(packageServer)),
    aggregation: {
      ...record?.aggregation,
      ...Object.fromEntries(roles.map((role) => [role.metadata.name, aggregationOf(role)])),
    },
  };
}

async function stopOlmTasks(client: KubeClient, globalNamespace: string): Promise<Task[]> {
  const tasks: Task[] = [];
  for (const controller of (await findOlm(client, globalNamespace)).controllers) {
    if (!isMeantToRun(controller) && !(await hasPods(controller, client))) continue;
    tasks.push({ description: `scale ${describe(controller)} to 0`, run: () => stop(controller, client) });
  }
  return tasks;
}

async function stop(controller: Deployment, client: KubeClient): Promise<void> {
  await client.patch(deployments, controller.metadata, { spec: { replicas: 0 } });
  const deadline = performance.now() + POD_TIMEOUT;
  while (await hasPods(controller, client)) {
    if (performance.now() > deadline)
      throw new Error(`${describe(controller)} still has pods. See why they do not end, and run this again.`);
    await sleep(500);
  }
}

async function hasPods({ metadata: { namespace }, spec }: Deployment, client: KubeClient): Promise<boolean> {
  const found = await client.list(pods, { namespace, labelSelector: formatSelector(spec.selector) });
  return found.some((pod) => !['Succeeded', 'Failed'].includes(textAt(pod, 'status', 'phase') ?? ''));
}
