// Looks at a cluster that OLM has been running, and says whether and how it can be taken over. Nothing is written.
import { type Csv, csvs } from '../../api/csv.ts';
import { bundlesOf } from '../../api/plan-intent.ts';
import type { KubeClient } from '../../kube/client.ts';
import { crds, namespaces } from '../../meta/builtin.ts';
import { keyOf } from '../../meta/object.ts';
import { describe, splitApiVersion } from '../../meta/resource.ts';
import { readCluster } from '../../plan/context.ts';
import { checkKubernetes } from '../../setup/checks.ts';
import { kindOfSource, type SourceSettings } from '../../state/catalogs/source.ts';
import type { Cluster } from '../../state/cluster.ts';
import { predecessorsOf } from '../../state/lineage.ts';
import { findOlm, isMeantToRun, type Olm } from '../../state/olm.ts';
import { revisionOf } from '../../state/revisions.ts';
import { type CatalogReport, readCatalogs } from './catalog-reports.ts';
import { type CrdDryRun, dryRunCrds } from './crds.ts';
import { operatorKey, type OperatorReport, reportOperators } from './operator-reports.ts';
import { isPackageServer } from './package-server.ts';
import { readRecord, type TakeoverRecord } from './record.ts';
import { findOlmRoles, findSubscribers, type Subscriber } from './subscribers.ts';

const DEPLOY_TOOL_KEYS = /^(meta\.helm\.sh|argocd\.argoproj\.io|(kustomize|helm)\.toolkit\.fluxcd\.io)\//;

interface Request {
  globalNamespace: string;
  sources: SourceSettings;
  /** Each as `namespace/name`. */
  skippedCatalogs: string[];
}

export interface Survey {
  olm: Olm;
  record?: TakeoverRecord;
  /** The takeover was finished, and OLM has not come back since. */
  isDone: boolean;
  /** Why the takeover must not be carried out. */
  obstacles: string[];
  warnings: string[];
  catalogs: CatalogReport[];
  operators: OperatorReport[];
  subscribers: Subscriber[];
  olmRoles: string[];
  crds: CrdDryRun[];
  packageServer?: Csv;
}

/** Throws if there is nothing here that could be taken over. */
export async function survey(client: KubeClient, request: Request): Promise<Survey> {
  const { globalNamespace, sources, skippedCatalogs } = request;
  const olm = await findOlm(client, globalNamespace);
  await checkCluster(olm, globalNamespace, client);
  const record = await readRecord(client, globalNamespace);
  const isDone = record?.state === 'Done' && !olm.isLive;
  const ending = new AbortController();
  try {
    const context = await readCluster({ client, globalNamespace, signal: ending.signal });
    const { cluster } = context;
    checkNamed(skippedCatalogs, cluster);
    const catalogs = isDone ? [] : await readCatalogs(context, sources, skippedCatalogs);
    const operators = await reportOperators(context, { dryRun: !isDone });
    const dryRuns = isDone ? [] : await dryRunCrds(client);
    const busy = unfinishedWork(cluster);
    // With one controller stopped, as by a takeover that was cut short, OLM would never finish.
    const canFinish = olm.isLive && olm.controllers.every(isMeantToRun);
    return {
      olm,
      record,
      isDone,
      obstacles: [
        ...checkKubernetes(await client.version()),
        ...pullErrors(catalogs, operators),
        ...(isDone ? [] : sourcesServedByOlm(cluster)),
        ...dryRuns.flatMap(({ blocker }) => blocker ?? []),
        ...(canFinish
          ? busy.map((work) => `${work} Let OLM finish, or delete it with --cascade=orphan.`)
          : []),
      ],
      warnings: [
        ...namespaceWarnings(olm, globalNamespace),
        ...deployToolWarnings(olm),
        ...(canFinish ? [] : busy.map((work) => `${work} Steward goes on with it at once.`)),
      ],
      catalogs,
      operators,
      subscribers: await findSubscribers(client),
      olmRoles: (await findOlmRoles(client)).map(({ metadata }) => metadata.name),
      crds: dryRuns,
      packageServer: await wholePackageServer(cluster),
    };
  } finally {
    ending.abort();
  }
}

async function checkCluster(olm: Olm, globalNamespace: string, client: KubeClient): Promise<void> {
  if (olm.isOpenShift)
    throw new Error(
      'This cluster is OpenShift, which restarts its own OLM. Steward cannot take over from it.',
    );
  const name = `${csvs.plural}.${splitApiVersion(csvs.apiVersion).group}`;
  if (!(await client.get(crds, { name }, { metadataOnly: true })))
    throw new Error('This cluster has never had OLM, so there is nothing to take over. Run: steward setup');
  if (!(await client.get(namespaces, { name: globalNamespace }))) {
    const flag = `--global-namespace ${olm.namespace ?? 'NAME'}`;
    throw new Error(
      `Namespace ${globalNamespace} does not exist. Name the one with OLM's global catalogs: ${flag}`,
    );
  }
}

function checkNamed(skipped: string[], cluster: Cluster): void {
  const known = cluster.catalogSources.list().map(({ metadata }) => keyOf(metadata));
  const unknown = skipped.find((name) => !known.includes(name));
  if (unknown)
    throw new Error(`--skip-catalog ${unknown} names no CatalogSource. Write it as NAMESPACE/NAME.`);
}

function pullErrors(catalogs: CatalogReport[], operators: OperatorReport[]): string[] {
  return [
    ...catalogs.flatMap(({ name, trouble }) =>
      trouble
        ? `CatalogSource ${name} cannot be read. ${trouble} To go on without proof: --skip-catalog ${name}`
        : [],
    ),
    ...operators.flatMap((operator) =>
      operator.trouble
        ? `The bundle of ${operatorKey(operator)} cannot be pulled. ${operator.trouble} To go on without proof, give its catalog to --skip-catalog.`
        : [],
    ),
  ];
}

/** OLM runs a server for each catalog that has no address, under that catalog's name. The takeover deletes those servers. */
function sourcesServedByOlm({ catalogSources }: Cluster): string[] {
  return catalogSources.list().flatMap((source) => {
    const [name = '', namespace = ''] = source.spec.address?.split(/[.:]/) ?? [];
    const served = catalogSources.get({ namespace, name });
    if (!served || kindOfSource(served.spec) === 'address') return [];
    return `${describe(source)} is served by OLM's pod for ${describe(served)}. Give it that one's image in place of spec.address.`;
  });
}

function unfinishedWork(cluster: Cluster): string[] {
  const upgrades = cluster.csvs.list().flatMap((csv) => {
    const [predecessor] = revisionOf(csv.metadata, cluster) ? [] : predecessorsOf(csv, cluster);
    return predecessor ? `${describe(csv)} is still taking over from ${predecessor.metadata.name}.` : [];
  });
  const plans = cluster.plans
    .list()
    .filter((plan) => plan.status?.phase === 'Installing' && bundlesOf(plan).length === 0);
  return [...upgrades, ...plans.map((plan) => `${describe(plan)} is being installed.`)];
}

function namespaceWarnings({ namespace }: Olm, globalNamespace: string): string[] {
  return namespace && namespace !== globalNamespace
    ? [`OLM is in ${namespace}. If its global catalogs are there too, pass --global-namespace ${namespace}.`]
    : [];
}

function deployToolWarnings({ controllers }: Olm): string[] {
  return controllers
    .filter(({ metadata }) =>
      Object.keys({ ...metadata.labels, ...metadata.annotations }).some((key) => DEPLOY_TOOL_KEYS.test(key)),
    )
    .map(
      (controller) =>
        `Helm, Flux or Argo CD manages ${describe(controller)}. Keep it from starting OLM again, and from deleting OLM's CRDs.`,
    );
}

/** Reads the CSV from the API server, since the cache drops descriptions. */
async function wholePackageServer({ csvs: cache, client }: Cluster): Promise<Csv | undefined> {
  const cached = cache.list().find(isPackageServer);
  return cached && client.get(csvs, cached.metadata);
}
