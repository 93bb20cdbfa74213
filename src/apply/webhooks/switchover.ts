// Moves the API server's calls from one version of an operator to the next, so that a webhook, an APIService or a conversion
// is called only while its server is ready. The order is:
//
// 1. The live callers come to trust the new certificates, and a webhook that the new pods may not answer fails open.
// 2. The workloads roll out. Services and CRDs are in their interim form meanwhile.
// 3. Old pods that the new Service would select too are removed.
// 4. Once that has reached the network, the calls are switched.
// 5. Once that has reached the API servers, the old Services and workloads may go.
import { isUnconverted } from '../../check/crd/conversion.ts';
import { holdOn } from '../../lifecycle/holds.ts';
import { type Crd, isWebhookConfiguration, services } from '../../meta/builtin.ts';
import { sameJson } from '../../meta/hash.ts';
import { type KubeObject, type Manifest } from '../../meta/object.ts';
import { identityOf, isKind } from '../../meta/resource.ts';
import { asText, recordsAt, valueAt, withValueAt } from '../../meta/strings.ts';
import { type Call, callsOf, isSameCall } from '../../render/extension/callers.ts';
import type { CrdStage, Installation, Rendered } from '../../render/installation.ts';
import type { Unhealthy } from '../../state/health.ts';
import { entryOf, type Inventory, unchangedEntry } from '../../state/inventory.ts';
import { objectsOfLineage } from '../../state/lineage-objects.ts';
import { predecessorsOf } from '../../state/lineage.ts';
import type { Observed } from '../../state/observed.ts';
import { subscriptionOf } from '../../state/subscriptions.ts';
import { amend } from '../amend.ts';
import type { ApplyContext } from '../context.ts';
import { deleteObjects, isHalfDeleted } from '../remove/deletion.ts';
import { interimItem, isServedEarly, needsNewServer, newVersionsOf } from './interim-crd.ts';
import { failingOpen, interimService, isInterim, unservedWebhooks } from './interim.ts';
import { PROPAGATION } from './propagation.ts';
import { registrationForm, type RegistrationState } from './registration.ts';
import { type Exemption, needingExemption, selfExemptionOf, withExemption } from './self-exemption.ts';
import {
  haveRolledOut,
  isCalledBy,
  isRouted,
  liveOf,
  outgoingBehind,
  outgoingOf,
  selectorOf,
  selects,
  serversBehind,
  servicesCalledBy,
  type Serving,
} from './servers.ts';

/** No watch reports that a pod has now been running for long without becoming ready. */
const POD_POLL = 30_000;

const SWITCHING: Unhealthy = { state: 'rolling', message: 'Its webhooks are moving to the new pods.' };

type InstalledRelease = Installation & { withoutBundle?: object };

/** For one pass over one CSV. */
export class Switchover {
  /** In milliseconds, when a wait ends that no watch reports. */
  retryIn?: number;

  readonly #installation: InstalledRelease;
  readonly #context: ApplyContext;
  readonly #entries: Inventory['entries'];
  readonly #writable: Set<Rendered>;
  readonly #wanted: Rendered[];
  /** The callers that this pass has kept from their final form. */
  readonly #waiting = new Set<Rendered>();
  #exemption?: Exemption;

  /** `entries` is the applier's own map, which shows what the pass has written so far. `others` are left as they are. */
  constructor(
    installation: InstalledRelease,
    { writable, others }: { writable: Rendered[]; others: Rendered[] },
    entries: Inventory['entries'],
    context: ApplyContext,
  ) {
    this.#installation = installation;
    this.#context = context;
    this.#entries = entries;
    this.#writable = new Set(writable);
    this.#wanted = [...writable, ...others];
  }

  /** Step 1, but for the certificates. Call this before anything else is written, since a dead webhook may refuse that. */
  async prepareLiveWebhooks(): Promise<void> {
    const { cluster, fieldConflicts } = this.#context;
    const serving = this.#serving();
    for (const live of this.#isHeld ? [] : (serving.live.filter(isWebhookConfiguration) as Observed[])) {
      // A webhook that another writer has added to the configuration is that writer's.
      const own = recordsAt(live, 'webhooks').filter(
        ({ name }) => !live.edits?.some(({ field }) => field === `webhooks[${asText(name)}]`),
      );
      const current = { ...live, webhooks: own };
      const closed = { ...live, webhooks: own.filter(({ failurePolicy }) => failurePolicy !== 'Ignore') };
      const [unserved, exempted] = [
        this.#decidesOn(live) ? unservedWebhooks(closed, serving) : [],
        needingExemption(current, this.#selfExemption()),
      ];
      const change = (object: Manifest) =>
        withExemption(failingOpen(object, unserved), this.#selfExemption(), exempted);
      const key = `${identityOf(live)} amended`;
      if (sameJson(change(current), current)) continue;
      const backoff = fieldConflicts.delayBeforeRepair(key);
      if (backoff) this.#retryWithin(backoff);
      else await amend(live, cluster, change).then(() => fieldConflicts.countRepair(key));
    }
  }

  /** The form in which a CRD or a Service is to be applied now. */
  formOf(item: Rendered): Rendered {
    const isService = isKind<KubeObject>(item.object, services);
    if (item.purpose === 'crd' && callsOf(item.object).length > 0) return this.#crd(item);
    const live =
      isService && !this.#isHeld && !this.#isApplied(item) && this.#context.cluster.objects.find(item.object);
    if (!live) return item;
    const object = interimService(item.object, live, this.#serving(), this.#haveCallsSettled());
    if (object === item.object) return item;
    if (!this.#haveCallsSettled()) this.#retryWithin(PROPAGATION);
    return { ...item, object };
  }

  /** The form in which a webhook configuration or an APIService is to be applied now, if at all. */
  registration(item: Rendered): Rendered[] {
    const { cluster } = this.#context;
    const { csv, scope } = this.#installation;
    const live = liveOf(item, this.#serving()) as Observed | undefined;
    const entry = entryOf(item, this.#entries);
    const isCalled = (call: Call) => live && callsOf(live).some((other) => isSameCall(call, other));
    const applied = entry?.fingerprint === live?.fingerprint ? 'intact' : 'drifted';
    const form = registrationForm({
      calls: !live ? 'absent' : callsOf(item.object).every(isCalled) ? 'same' : 'changed',
      server: this.#readinessOf(item).server,
      live: live && isInterim(live) ? 'interim' : entry?.wanted ? applied : 'unapplied',
      isAwaitedByOperator: item.timing?.isAwaitedByOperator,
      canFailOpen: isWebhookConfiguration(item.object),
      isGoverned: cluster.policies.isGoverned(scope.namespace),
      isAdopting:
        !entry && predecessorsOf(csv, cluster).length === 0 && subscriptionOf(csv, cluster)?.spec.adopt,
    });
    if (form !== 'final') this.#waiting.add(item);
    if (form === 'wait' || this.#isHeld) return form === 'wait' ? [] : [item];

    // An operator may fill in its webhook's rules, so the live ones count too.
    const exempted = [item.object, live].flatMap((object) => needingExemption(object, this.#selfExemption()));
    const object = withExemption(item.object, this.#selfExemption(), exempted);
    const opened = form === 'failOpen' ? recordsAt(object, 'webhooks').map(({ name }) => asText(name)) : [];
    return [{ ...item, object: failingOpen(object, opened) }];
  }

  /** The objects of earlier forms of this release that may still be called, and so must not be pruned yet. */
  notToPrune(): Rendered[] {
    if (!this.#hasCallers()) return [];
    const serving = this.#serving();
    const outgoing = outgoingOf(serving);
    const isCalled = serving.live
      .flatMap(callsOf)
      .some(({ service }) => outgoing.some(({ metadata }) => metadata.name === service));
    if (outgoing.length === 0 || (!isCalled && this.#haveCallsSettled())) return [];
    if (!isCalled) this.#retryWithin(PROPAGATION);
    return [...this.#entries.values()]
      .filter(
        (entry) =>
          entry.purpose === 'certificate' || outgoing.some((one) => identityOf(one) === identityOf(entry)),
      )
      .map((entry) => ({ purpose: entry.purpose, object: { ...entry } }));
  }

  /** Steps 3 and 5. Says so if calls have yet to be switched to workloads that are ready for them. */
  async advance(): Promise<Unhealthy | undefined> {
    const pending = [...this.#waiting].filter((item) => this.#readinessOf(item).holdsUpStep);
    for (const item of this.#isHeld ? [] : pending) await this.#removeOldPods(item);

    const isDraining =
      this.#hasCallers() && !this.#haveCallsSettled() && outgoingOf(this.#serving()).length > 0;
    if (pending.length === 0 && !isDraining) return undefined;
    this.#retryWithin(PROPAGATION);
    return SWITCHING;
  }

  /** The release's CRDs whose new versions are not served yet. */
  get waitingCrds(): Crd[] {
    return [...this.#waiting].flatMap(({ purpose, object }) => (purpose === 'crd' ? (object as Crd) : []));
  }

  /** Whether a configuration that the release lacks is really dropped, and not just unknown for want of the bundle. */
  #decidesOn(live: Observed): boolean {
    const { csv, bundle, withoutBundle } = this.#installation;
    if (withoutBundle && bundle?.extended) return false;
    return this.#entries.has(identityOf(live)) || predecessorsOf(csv, this.#context.cluster).length > 0;
  }

  /** The Services that are still called must select the new pods before the old ones go. */
  async #removeOldPods(item: Rendered): Promise<void> {
    const { cluster } = this.#context;
    const { server, hasSettled, servers, called, stillCalled, oldWorkloads } = this.#readinessOf(item);
    if (server === 'down' || !hasSettled || oldWorkloads.length === 0) return;
    const stranded = stillCalled.filter(
      (service) =>
        oldWorkloads.some((old) => selects(service, old)) &&
        !servers.some(({ object }) => selects(service, object)),
    );
    for (const service of stranded)
      await amend(service, cluster, (owned) =>
        withValueAt(owned, ['spec', 'selector'], selectorOf(called[0])),
      );
    const going = oldWorkloads.filter((one) => !one.metadata.deletionTimestamp || isHalfDeleted(one));
    if (stranded.length === 0 && going.length > 0) await deleteObjects(going, cluster);
  }

  #crd(item: Rendered): Rendered {
    const { cluster, health } = this.#context;
    const live = cluster.objects.find(item.object) as (Crd & Observed) | undefined;
    const { server, servers } = this.#readinessOf(item);
    const isDone = this.#isApplied(item) && entryOf(item, this.#entries)?.fingerprint === live?.fingerprint;
    const wanted = item.object as Crd;
    if (!live || isDone || server === 'ready' || this.#isHeld) return item;
    // The interim form would hide that the conversion has ended, perhaps for a TeamPolicy that still forbids it.
    if (isUnconverted(live) || !needsNewServer(wanted, live, this.#installation.scope.namespace)) return item;

    this.#waiting.add(item);
    let stage: CrdStage = 'withheld';
    if (newVersionsOf(wanted, live).length > 0) {
      const applied = servers.filter((one) => this.#isApplied(one));
      const need = health.needForApis(applied.map(({ object }) => object));
      if (need === 'likely' || (need === undefined && isServedEarly(live))) stage = 'servedEarly';
      this.#retryWithin(POD_POLL);
    }
    return interimItem(item, live, stage);
  }

  #readinessOf(item: Rendered) {
    const serving = this.#serving();
    const called = servicesCalledBy(item.object, serving);
    const servers = serversBehind(called, serving);
    const oldWorkloads = outgoingBehind(called, serving);
    const calls = oldWorkloads.length > 0 ? serving.live.flatMap(callsOf) : [];
    const stillCalled = outgoingOf(serving).filter((object) =>
      calls.some((call) => isCalledBy(call, object)),
    );
    const hasRolledOut = haveRolledOut(servers, serving);
    const isServing = hasRolledOut && isRouted(item.object, serving);

    const workloads = [...servers.map((one) => liveOf(one, serving)), ...oldWorkloads];
    const routes = [
      ...called.map((object) => liveOf({ purpose: 'service', object }, serving)),
      ...stillCalled,
    ];
    const hasSettled = this.#hasSettled(identityOf(item.object), [
      isServing,
      workloads.map((live) => [live?.metadata.uid, live?.metadata.generation]),
      routes.map((live) => valueAt(live, 'spec')),
    ]);
    const isReady = hasSettled && oldWorkloads.length === 0;
    const server: RegistrationState['server'] = !isServing ? 'down' : isReady ? 'ready' : 'rolledOut';
    // A Service that belongs to a later step of the release is not there to wait for yet.
    const holdsUpStep = hasRolledOut && called.every((one) => this.#entries.get(identityOf(one))?.wanted);
    return { server, hasSettled, holdsUpStep, servers, called, stillCalled, oldWorkloads };
  }

  #haveCallsSettled(): boolean {
    const calls = this.#serving().live.flatMap(callsOf);
    return this.#hasSettled('calls', calls.map(({ service, port }) => `${service}:${port}`).sort());
  }

  #hasSettled(subject: string, state: unknown): boolean {
    return this.#context.propagation.hasSettled(`${this.#installation.csv.metadata.uid} ${subject}`, state);
  }

  #hasCallers(): boolean {
    return this.#wanted.some(({ object }) => callsOf(object).length > 0);
  }

  #serving(): Serving {
    return {
      wanted: this.#wanted,
      live: objectsOfLineage(this.#installation.csv, this.#context.cluster),
      isApplied: (item) => this.#isHeld || !this.#writable.has(item) || this.#isApplied(item),
    };
  }

  #isApplied(item: Rendered): boolean {
    return unchangedEntry(item, this.#entries, this.#installation.csv.metadata.uid) !== undefined;
  }

  get #isHeld(): boolean {
    return holdOn(this.#installation.csv) !== undefined;
  }

  #selfExemption(): Exemption {
    return (this.#exemption ??= selfExemptionOf(this.#installation, this.#wanted));
  }

  #retryWithin(delay: number): void {
    this.retryIn = Math.min(delay, this.retryIn ?? Infinity);
  }
}
