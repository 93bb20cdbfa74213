// The way back: hands the cluster to OLM again, with every operator still running.
import { isExtended } from '../api/bundle-extension.ts';
import { catalogSources } from '../api/catalog-source.ts';
import { type Csv, csvs } from '../api/csv.ts';
import { installPlans } from '../api/install-plan.ts';
import { operatorRevisions } from '../api/operator-revision.ts';
import { bundlesOf } from '../api/plan-intent.ts';
import { type Subscription, subscriptions } from '../api/subscription.ts';
import { ARCHIVE_LABEL } from '../install/archive.ts';
import { type Chore, deletionOf, planWithdrawal } from '../install/withdrawal.ts';
import type { KubeClient } from '../kube/client.ts';
import { LEASES } from '../kube/lease.ts';
import {
  apiServices,
  clusterRoles,
  configMaps,
  type Crd,
  crds,
  deployments,
  secrets,
} from '../meta/builtin.ts';
import { keyOf } from '../meta/object.ts';
import { describe } from '../meta/resource.ts';
import { listOf } from '../text/prose.ts';
import { amendment, existing, type Stage, removalOf } from './chores.ts';
import { liftingOfHolds } from './holding.ts';
import { ORIGINALS, PACKAGES_API, servesOlm } from './leftovers.ts';
import { readRecord, RECORD_NAME, type TakeoverRecord } from './record.ts';

const OLMS_FIELDS = [
  'name',
  'source',
  'sourceNamespace',
  'channel',
  'startingCSV',
  'installPlanApproval',
  'config',
];

type Step = [title: string, chores: Stage['chores']];

export interface Return {
  obstacles: string[];
  stages: Stage[];
}

export async function planReturn(client: KubeClient, namespace: string): Promise<Return> {
  const record = await readRecord(client, namespace);
  if (!record) {
    throw new Error(
      `There is no takeover to undo: ConfigMap ${namespace}/${RECORD_NAME} does not exist. Check --global-namespace.`,
    );
  }
  const withdrawal = await planWithdrawal(client, { isOlmLive: true });
  const stages: Step[] = [
    ['Lift the holds', () => liftingOfHolds(client)],
    ["Delete Steward's unfinished InstallPlans", () => removalOfPlans(client)],
    ...withdrawal.map((chores): Step => ['Take out what only Steward can answer for', async () => chores]),
    ['Have OLM resolve the Subscriptions afresh', () => resettingOfStatuses(client)],
    ['Delete the revisions', () => removalOf(client, operatorRevisions, {})],
    [
      'Delete the stored bundles',
      () => removalOf(client, secrets, { namespace, labelSelector: ARCHIVE_LABEL }),
    ],
    ["Put back OLM's CRDs", async () => record.crds.map((crd) => restorationOf(crd, client))],
    ["Delete Steward's APIService", () => removalOfPackagesApi(client)],
    ["Put back OLM's package server", () => creationOf(record.packageServer, client)],
    ["Put back OLM's roles", () => aggregationOfRoles(record, client)],
    ["Start OLM's controllers", async () => startingOfOlm(record, client)],
    [
      'Forget the takeover',
      () => removalOf(client, configMaps, { namespace, fieldSelector: `metadata.name=${RECORD_NAME}` }),
    ],
  ];
  return {
    obstacles: [
      ...(await runningManager(client, namespace)),
      ...(await missingControllers(record, client)),
      ...(await beyondOlm(record, client)),
    ],
    stages: stages.map(([title, chores]) => ({ title, chores })),
  };
}

async function runningManager(client: KubeClient, namespace: string): Promise<string[]> {
  const {
    holderIdentity,
    renewTime = '',
    leaseDurationSeconds = 0,
  } = (await client.get(LEASES, { namespace, name: 'steward' }))?.spec ?? {};
  return holderIdentity && Date.parse(renewTime) + leaseDurationSeconds * 1000 > Date.now()
    ? [
        `Steward is running, as ${holderIdentity}. Stop steward run, or remove it with: steward setup --remove`,
      ]
    : [];
}

async function missingControllers({ controllers }: TakeoverRecord, client: KubeClient): Promise<string[]> {
  const found = await Promise.all(
    controllers.map((name) => client.get(deployments, name, { metadataOnly: true })),
  );
  return controllers
    .filter((_, index) => !found[index])
    .map(
      (name) => `Deployment ${keyOf(name)} is gone. Apply it again from OLM's manifests, with replicas: 0.`,
    );
}

/** OLM would ignore these, and its CRDs would drop them. */
async function beyondOlm(record: TakeoverRecord, client: KubeClient): Promise<string[]> {
  const settings = (await existing(client, subscriptions)).flatMap((subscription) => {
    const fields = Object.keys(subscription.spec).filter((field) => !OLMS_FIELDS.includes(field));
    const shown = listOf(fields.map((field) => `spec.${field}`));
    return fields.length > 0
      ? `${describe(subscription)} sets ${shown}, which OLM does not have. Remove that first.`
      : [];
  });
  const sources = (record.crds.length > 0 ? await existing(client, catalogSources) : [])
    .filter(({ spec }) => spec.sourceType === 'directory' || spec.verify)
    .map(
      (source) =>
        `${describe(source)} is a directory or sets spec.verify, which OLM does not have. Change or delete it.`,
    );
  const imported = (await existing(client, csvs, ORIGINALS))
    .filter((csv) => isExtended(csv))
    .map(
      (csv) => `${describe(csv)} comes from an imported bundle, which OLM cannot run. Uninstall it first.`,
    );
  return [...settings, ...sources, ...imported];
}

/** Their steps hold no manifests, so OLM could not carry them out. It makes its own. */
async function removalOfPlans(client: KubeClient): Promise<Chore[]> {
  return (await existing(client, installPlans))
    .filter((plan) => bundlesOf(plan).length > 0 && plan.status?.phase !== 'Complete')
    .map((plan) => deletionOf(client, installPlans, plan));
}

/** OLM would wait for ever on a plan that is gone, and never clears conditions that it does not know. */
async function resettingOfStatuses(client: KubeClient): Promise<Chore[]> {
  const reset = (subscription: Subscription): Chore => {
    const { installedCSV, lastUpdated } = subscription.status ?? {};
    const status = {
      installedCSV,
      currentCSV: installedCSV,
      state: installedCSV && 'AtLatestKnown',
      lastUpdated,
    };
    const patch = [{ op: 'add', path: '/status', value: status }];
    return {
      description: `reset the status of ${describe(subscription)}`,
      run: () =>
        client.patch(subscriptions, subscription.metadata, patch, { type: 'json', subresource: 'status' }),
    };
  };
  return (await existing(client, subscriptions))
    .filter(({ status }) => status?.observedGeneration !== undefined)
    .map(reset);
}

function restorationOf(saved: Crd, client: KubeClient): Chore {
  const run = async () => {
    const { resourceVersion, finalizers } =
      (await client.get(crds, saved.metadata, { metadataOnly: true }))?.metadata ?? {};
    await client.replace(crds, { ...saved, metadata: { ...saved.metadata, resourceVersion, finalizers } });
  };
  return { description: `replace ${describe(saved)}`, run };
}

async function removalOfPackagesApi(client: KubeClient): Promise<Chore[]> {
  const api = await client.get(apiServices, PACKAGES_API);
  return api && !servesOlm(api) ? [deletionOf(client, apiServices, api)] : [];
}

async function creationOf(server: Csv | undefined, client: KubeClient): Promise<Chore[]> {
  if (!server || (await client.get(csvs, server.metadata, { metadataOnly: true }))) return [];
  return [{ description: `create ${describe(server)}`, run: () => client.create(csvs, server) }];
}

async function aggregationOfRoles(
  { aggregation = {} }: TakeoverRecord,
  client: KubeClient,
): Promise<Chore[]> {
  const chores = Object.entries(aggregation).map(async ([name, labels]) => {
    const role = await client.get(clusterRoles, { name }, { metadataOnly: true });
    return role ? [amendment(client, clusterRoles, role, { verb: 'aggregate', labels })] : [];
  });
  return (await Promise.all(chores)).flat();
}

function startingOfOlm({ controllers }: TakeoverRecord, client: KubeClient): Chore[] {
  return controllers.map(({ replicas, ...name }) => ({
    description: `scale Deployment ${keyOf(name)} to ${replicas}`,
    run: () => client.patch(deployments, name, { spec: { replicas } }),
  }));
}
