// What has happened since the process began. Plain numbers, so that keeping them needs no library.
import type { Context } from '../../actions/context.ts';
import type { CatalogSource } from '../../api/catalog-source.ts';
import { isBeingReplaced } from '../../api/csv.ts';
import type { Subscription } from '../../api/subscription.ts';
import { RESOLUTIONS } from '../../controllers/subscription/controller.ts';
import type { WorkQueue } from '../../kube/queue.ts';
import { RECONCILES, REQUESTS } from '../../kube/telemetry.ts';
import { type Labels, Tally } from './tally.ts';

/** How many durations are kept for a first scrape that may never come. */
const BACKLOG = 1000;

export interface Timing {
  of: 'request' | 'reconcile' | 'resolution';
  labels: Labels;
  seconds: number;
}

export class Activity {
  readonly requests = new Tally();
  readonly reconciles = new Tally();
  /** Set once this process leads. A standby says nothing of the cluster, or every series would be doubled. */
  leadership?: Leadership;
  readonly #backlog: Timing[] = [];
  #time = (timing: Timing): void => {
    if (this.#backlog.length < BACKLOG) this.#backlog.push(timing);
  };

  constructor() {
    REQUESTS.subscribe(({ method, path, status, warnings, seconds }) => {
      const verb = path.includes('?watch=') ? 'WATCH' : method;
      this.requests.add({ method: verb, code: String(status ?? 'none') });
      this.#time({ of: 'request', labels: { method: verb }, seconds });
      if (this.leadership && method !== 'GET' && !path.includes('dryRun='))
        this.leadership.warnings += warnings;
    });
    RECONCILES.subscribe(({ queue, key, result, seconds }) => {
      this.reconciles.add({ queue, result });
      this.#time({ of: 'reconcile', labels: { queue }, seconds });
      if (queue === 'subscription') this.leadership?.countSyncsIn(key);
    });
    RESOLUTIONS.subscribe(({ outcome, seconds }) =>
      this.#time({ of: 'resolution', labels: { outcome }, seconds }),
    );
  }

  lead(context: Context, queues: WorkQueue[]): void {
    this.leadership = new Leadership(context, queues);
    context.cluster.signal.addEventListener('abort', () => (this.leadership = undefined));
  }

  /** Hands over the durations so far, and each later one as it comes. */
  timeWith(observe: (timing: Timing) => void): void {
    this.#backlog.splice(0).forEach(observe);
    this.#time = observe;
  }
}

export class Leadership {
  readonly cluster: Context['cluster'];
  readonly catalogs: Context['catalogs'];
  readonly queues: WorkQueue[];
  readonly rollbacks = new Tally();
  upgrades = 0;
  warnings = 0;
  readonly #syncs = new Tally();
  readonly #snapshots = new Tally();
  readonly #counted = new WeakSet<object>();
  #mostSyncSeries = 0;

  constructor({ cluster, catalogs }: Context, queues: WorkQueue[]) {
    this.cluster = cluster;
    this.catalogs = catalogs;
    this.queues = queues;
    cluster.csvs.onChange((current, previous) => {
      if (current && previous && isBeingReplaced(current) && !isBeingReplaced(previous)) this.upgrades++;
    });
    // Each series starts at 0, because Prometheus sees no increase in one that first appears at 1.
    for (const cause of ['Unhealthy', 'Requested', 'MovedTogether']) this.rollbacks.add({ cause }, 0);
    cluster.revisions.onChange((current, previous) => {
      const { cause } = current?.spec.rollback ?? {};
      if (cause && previous && !previous.spec.rollback) this.rollbacks.add({ cause });
    });
    cluster.catalogSources.onChange((current) => !current && this.snapshots());
    catalogs.onChange((namespace) => this.#countSnapshots(cluster.catalogSources.inNamespace(namespace)));
    this.#countSnapshots(cluster.catalogSources.list());
  }

  syncs(): Tally {
    return this.#syncs.keepOnly(this.cluster.subscriptions.list().map(syncLabelsOf));
  }

  snapshots(): Tally {
    const sources = this.cluster.catalogSources.list();
    return this.#snapshots.keepOnly(
      sources.map(({ metadata: { namespace, name } }) => ({ namespace, name })),
    );
  }

  countSyncsIn(namespace: string): void {
    for (const subscription of this.cluster.subscriptions.inNamespace(namespace))
      this.#syncs.add(syncLabelsOf(subscription));
    // With no scrape to drop them, the series of past versions would pile up.
    if (this.#syncs.size > this.#mostSyncSeries) this.#mostSyncSeries = 2 * this.syncs().size;
  }

  #countSnapshots(sources: CatalogSource[]): void {
    for (const { metadata } of sources) {
      const { snapshot } = this.catalogs.reading(metadata) ?? {};
      if (!snapshot || this.#counted.has(snapshot)) continue;
      this.#counted.add(snapshot);
      this.#snapshots.add({ namespace: metadata.namespace, name: metadata.name });
    }
  }
}

function syncLabelsOf({ metadata, spec, status }: Subscription): Labels {
  return {
    name: metadata.name,
    installed: status?.installedCSV ?? '',
    channel: spec.channel ?? '',
    package: spec.name,
    approval: spec.installPlanApproval ?? '',
  };
}
