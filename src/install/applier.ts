// The one path by which an install's objects reach the cluster, for a first install, an upgrade and a repair.
import pLimit from 'p-limit';
import { allEnded } from '../all-ended.ts';
import type { Warning } from '../api/csv-status.ts';
import { isManaged } from '../api/labels.ts';
import { Refusal } from '../api/refusal.ts';
import { hasStatus } from '../kube/errors.ts';
import { type Crd, crds } from '../meta/builtin.ts';
import { sameJson } from '../meta/hash.ts';
import { type KubeObject, type Manifest, stamped } from '../meta/object.ts';
import { describe, groupKindOf, identityOf, isKind, type Resource, typeOf } from '../meta/resource.ts';
import type { Purpose, Rendered } from '../render/installation.ts';
import { isAddOnApi } from '../render/shippable.ts';
import { adopt, isAdoptable } from './adoption.ts';
import { checkProvenance, hasContentOf, judgeClaim, rivalsOf, signatureOf } from './claim.ts';
import type { Cluster } from './cluster.ts';
import type { Contests } from './contests.ts';
import { conversionPatch } from './conversion.ts';
import { deleteObjects, isHalfDeleted } from './deletion.ts';
import { type Handover, handOver } from './handover.ts';
import { creationOf, type HeldChange, type Hold, isCoveredBy } from './holds.ts';
import { type Entry, wantedHash } from './inventory.ts';
import { isInstalled } from './lineage.ts';
import { isStateful } from './managed-objects.ts';
import { type Claimant, joinPatch, marked, ownersOf, referenceTo, withoutMarks } from './marks.ts';
import { hasBeenApplied, type Observed, observe } from './observed.ts';
import {
  conversionAfter,
  isConvertedByTwin,
  isOverreaching,
  Overreach,
  type Sharing,
} from './policy/converters.ts';
import { release } from './removal.ts';
import {
  isDataObject,
  needsProtecting,
  overriddenWarning,
  protectStoredKeys,
  withoutKeys,
  withoutStringData,
} from './stored-keys.ts';
import { Writer } from './writer.ts';
import { withoutYieldedFields } from './yielded.ts';

const PARALLEL_WRITES = 8;
/** Written with Steward's own rights even in a scoped install, since they give the operator none to speak of. */
export const STEWARDS_OWN: Purpose[] = ['crd', 'userRole', 'condition'];

export interface ApplierOptions {
  claimant: Claimant;
  /** What was applied before. */
  entries: ReadonlyMap<string, Entry>;
  /** The account to write as. */
  serviceAccount?: string;
  /**
   * Gives a CRD with its schemas, which are not kept in memory, or else the reason to leave the live one alone.
   * `isPreview` is set in a dry run and under a hold, where the live CRD's content will not change.
   */
  completeCrd: (outline: Manifest, isPreview: boolean) => Promise<Manifest | Warning>;
  /** The CRDs that a review has cleared to replace the live ones, whichever release those are from. */
  clearedCrds?: string[];
  /** Runs every check, the API server's too, and stores nothing. */
  dryRun?: boolean;
  contests?: Contests;
  /** What is still as Steward wrote it last is repaired all the same. */
  hold?: Hold;
  /** Hears what the API server says of an object that it accepts, as when a field is deprecated. */
  onWarning?: (object: Manifest, text: string) => void;
}

export class Applier {
  readonly entries: Map<string, Entry>;
  readonly warnings: Warning[] = [];
  /** What the hold has kept it from doing, by identity. */
  readonly held = new Map<string, HeldChange>();
  /** Why each object has to be deleted and created again, by identity. */
  readonly replaced = new Map<string, string>();
  /** When to come back for an object that is being left alone for now. */
  retryIn?: number;

  readonly #cluster: Cluster;
  readonly #options: ApplierOptions;
  readonly #ownWriter: Writer;
  readonly #scopedWriter: Writer;

  constructor(cluster: Cluster, options: ApplierOptions) {
    const { claimant, serviceAccount, dryRun = false } = options;
    const { client } = cluster;
    const user = `system:serviceaccount:${claimant.namespace}:${serviceAccount}`;
    this.entries = new Map(options.entries);
    this.#cluster = cluster;
    this.#options = options;
    this.#ownWriter = new Writer(cluster, client, dryRun);
    this.#scopedWriter = serviceAccount ? new Writer(cluster, client.as({ user }), dryRun) : this.#ownWriter;
  }

  /** Applies objects that do not depend on each other. One that fails does not stop the rest. */
  async apply(items: Rendered[]): Promise<void> {
    const limit = pLimit(PARALLEL_WRITES);
    const applyOne = (item: Rendered) => this.#applyOne(item).catch((error) => this.#excuse(item, error));
    await allEnded(items.map((item) => limit(applyOne, item)));
  }

  /** Gives up what was applied earlier but is not among the items, for the given purposes or for all. */
  async prune(items: Rendered[], purposes?: Purpose[]): Promise<void> {
    const wanted = new Set(items.flatMap(placesOf));
    const stale = [...this.entries].filter(
      ([, entry]) =>
        !wanted.has(placeOf(entry.purpose, entry)) && (purposes?.includes(entry.purpose) ?? true),
    );
    await release(
      this.#cluster,
      this.#options.claimant,
      stale.map(([, entry]) => entry),
    );
    for (const [identity] of stale) this.entries.delete(identity);
  }

  async #applyOne(rendered: Rendered): Promise<void> {
    const resource = await this.#resourceFor(rendered);
    if (!resource) return;
    await this.#cluster.objects.watch(resource, this.#cluster.signal);

    const item = placed(rendered, resource, this.#options.claimant.namespace);
    const fallback = item.fallbackName ? renamed(item, item.fallbackName) : undefined;
    if (fallback && this.entries.has(identityOf(fallback.object))) return this.#ensure(fallback, resource);
    try {
      await this.#ensure(item, resource);
    } catch (error) {
      if (!fallback || !(error instanceof Refusal) || error.reason !== 'OwnerConflict') throw error;
      await this.#ensure(fallback, resource);
    }
  }

  #excuse({ purpose, object }: Rendered, error: unknown): void {
    const entry = this.entries.get(identityOf(object));
    // Like all that has come to be beyond a policy, it stays as it is. Looking at it again is no contest with a writer.
    if (error instanceof Overreach && entry) {
      this.entries.set(identityOf(object), { ...entry, wanted: '' });
      this.warnings.push({ reason: 'PolicyViolation', message: error.message });
      return;
    }
    // An operator runs without its monitors and sample resources, whether their API is absent or finds them invalid.
    const isExtra = purpose === 'shipped' && isAddOnApi(object.apiVersion);
    const isInvalid =
      error instanceof Refusal && error.reason === 'InstallComponentFailed' && !hasStatus(error.cause, 403);
    if (!isExtra || !isInvalid) throw error;
    this.warnings.push({ reason: 'BundleIrregular', message: `${error.message}. It is left out.` });
  }

  async #resourceFor({ object, isUnserved }: Rendered): Promise<Resource<KubeObject> | undefined> {
    const { apiVersion, kind, metadata } = object;
    const resource = isUnserved ? undefined : await this.#cluster.apis.resourceFor(apiVersion, kind);
    if (resource) return resource;
    if (!isAddOnApi(apiVersion)) {
      throw new Refusal(
        'RequirementsNotMet',
        `${kind} ${metadata.name} is written for ${apiVersion}, which Kubernetes ${this.#cluster.kubeVersion} ` +
          'does not serve. Choose a newer version of the operator, or drop the object with spec.patches.',
      );
    }
    const message = `${kind} ${metadata.name} is skipped until the cluster serves ${apiVersion} ${kind}.`;
    this.warnings.push({ reason: 'APIAbsent', message });
    return undefined;
  }

  async #ensure(item: Rendered, resource: Resource<KubeObject>): Promise<void> {
    const { purpose, object } = item;
    const identity = identityOf(object);
    const live = this.#cluster.objects.find(object);
    const entry = this.entries.get(identity);
    const wanted = wantedHash(item, this.#options.claimant.uid);
    // Another install is bound to this role, and puts it back with its own rules.
    if (item.sharing === 'join' && !live) return;
    const isIntact =
      entry?.fingerprint === live?.fingerprint &&
      !(live && holdsKeys(item) && needsProtecting(live, entry?.leftKeys));
    if (live && isHalfDeleted(live) && !this.#options.dryRun) await deleteObjects([live], this.#cluster);

    if (
      entry?.wanted === wanted &&
      !(purpose === 'crd' && isOverreaching(this.#sharingOf(object, live), this.#cluster)) &&
      (isIntact || this.#isContested(object, live))
    )
      return this.#warnOfLeftKeys(object, entry.leftKeys);
    // It will be put back once it is really gone.
    if (live?.metadata.deletionTimestamp) return;

    // The cache holds only what is labelled as managed.
    const lookUp = () =>
      this.#cluster.client.get(resource, object.metadata, { metadataOnly: !isStateful(resource) });
    const hold = entry?.wanted === wanted ? undefined : this.#options.hold;
    if (!live && !entry && hold === 'takeover' && isCoveredBy(hold, item) && !(await lookUp()))
      return void this.held.set(identity, creationOf(item));

    const { result, leftKeys } = await this.#writeAroundKeys(item, resource, live, hold).catch(
      async (error: unknown) => {
        const unseen = !live && hasStatus(error, 409) && (await lookUp());
        if (!unseen) throw error;
        return this.#writeAroundKeys(item, resource, observe(unseen), hold);
      },
    );
    if (entry?.wanted === wanted) this.#options.contests?.countRepair(identity);
    const fingerprint =
      result && !this.#options.dryRun ? this.#cluster.objects.record(result).fingerprint : undefined;
    const { name, namespace } = object.metadata;
    this.entries.set(identity, {
      ...typeOf(object),
      metadata: { name, namespace },
      purpose,
      wanted: this.held.has(identity) ? '' : wanted,
      fingerprint,
      leftKeys,
    });
    this.#warnOfLeftKeys(object, leftKeys);
  }

  #warnOfLeftKeys(object: Manifest, keys: string[] | undefined): void {
    const warning = keys && overriddenWarning(object, keys);
    if (warning) this.warnings.push(warning);
  }

  #rivalsOf(live: Observed | undefined): string[] {
    return live ? rivalsOf(live, this.#options.claimant, (key) => isInstalled(key, this.#cluster)) : [];
  }

  #sharingOf(crd: Manifest, live: Observed | undefined): Sharing {
    const home = this.#options.claimant.namespace;
    return { wanted: crd as Crd, live: live as Crd | undefined, home, rivals: this.#rivalsOf(live) };
  }

  #isContested(object: Manifest, live: Observed | undefined): boolean {
    const delay = this.#options.contests?.delayBeforeRepair(identityOf(object));
    if (!delay) return false;
    this.retryIn = Math.min(delay, this.retryIn ?? Infinity);
    const message =
      `${describe(object)} keeps being ${live ? `changed by ${live.otherWriter ?? 'someone else'}` : 'deleted'}, so Steward ` +
      'is leaving it alone for a while. Stop that writer, or make the change in spec.patches.';
    this.warnings.push({ reason: 'FieldContested', message });
    return true;
  }

  /** Leaves out the keys of a shipped Secret or ConfigMap in which someone else has stored a value. */
  async #writeAroundKeys(
    item: Rendered,
    resource: Resource<KubeObject>,
    found: Observed | undefined,
    hold: Hold | undefined,
  ): Promise<{ result?: KubeObject; leftKeys?: string[] }> {
    const isOurs = found && (isManaged(found) || ownersOf(found).length > 0);
    if (!isOurs || !holdsKeys(item)) return { result: await this.#write(item, resource, found, hold) };
    const { live, leftKeys } = await protectStoredKeys(
      item.object,
      found,
      resource,
      this.#cluster,
      this.#options,
    );
    const result = await this.#write(item, resource, live, hold, leftKeys);
    return { result, leftKeys: leftKeys.length > 0 ? leftKeys : undefined };
  }

  /** Gives the object as it now is, or nothing if it is only borrowed or is left alone. */
  async #write(
    item: Rendered,
    resource: Resource<KubeObject>,
    found: Observed | undefined,
    hold: Hold | undefined,
    leftKeys: string[] = [],
  ): Promise<KubeObject | undefined> {
    const { claimant, completeCrd, clearedCrds, dryRun, onWarning } = this.#options;
    const writer = STEWARDS_OWN.includes(item.purpose) ? this.#ownWriter : this.#scopedWriter;
    const isAdopted = found && isAdoptable(item, found, claimant, this.#cluster);
    const live = isAdopted ? await adopt({ item, resource, claimant, writer }, this.#cluster) : found;
    if (live) checkProvenance(item, live, claimant);
    const isCleared = item.purpose === 'crd' && clearedCrds?.includes(item.object.metadata.name);
    const claim = live && !isCleared ? judgeClaim(item, live, claimant, this.#rivalsOf(live)) : 'write';
    if (claim instanceof Refusal) throw claim;
    if (claim === 'borrow') return undefined;

    // The write fails if the owners have changed since, so two teams that come at once cannot both pass as alone.
    const sharing = item.purpose === 'crd' ? this.#sharingOf(item.object, live) : undefined;
    const conversion = sharing && (await conversionAfter(claim, sharing, this.#cluster));
    const keepsConversion = sameJson(conversion, sharing?.live?.spec.conversion);
    if (
      live &&
      (claim === 'join' || (keepsConversion && sharing && isConvertedByTwin(sharing, claimant.name)))
    ) {
      const isHeld = !keepsConversion && isCoveredBy(hold, item);
      if (isHeld)
        this.held.set(identityOf(live), {
          object: describe(live),
          action: 'change',
          fields: ['spec.conversion'],
        });
      const spec =
        !sharing || keepsConversion || isHeld
          ? undefined
          : await conversionPatch(sharing, conversion, this.#cluster);
      return dryRun
        ? live
        : writer.patch(resource, live, {
            ...joinPatch(live, claimant, { holdsData: holdsKeys(item) }),
            spec,
          });
    }

    const isPreview = Boolean(dryRun) || isCoveredBy(hold, item);
    const complete = item.purpose === 'crd' ? await completeCrd(item.object, isPreview) : item.object;
    if (!('kind' in complete)) {
      this.warnings.push(complete);
      return undefined;
    }
    if (dryRun && !hold && live && hasContentOf(live, complete)) return live;
    const content = isKind(complete, crds)
      ? { ...complete, spec: { ...complete.spec, conversion } }
      : complete;
    const owned = this.#withOwners({ ...item, object: content }, live);
    const object = holdsKeys(item) ? withoutKeys(withoutStringData(owned), leftKeys) : owned;
    const write = {
      resource,
      whole: object,
      onReplace: (description: string) => void this.replaced.set(identityOf(object), description),
      onWarning: onWarning && ((text: string) => onWarning(object, text)),
      object: live ? await withoutYieldedFields(object, live, this.#cluster) : object,
    };
    const isLeftToUs = live && !isAdopted && !dryRun && isLeftBehind(live);
    return live && (isLeftToUs || isCoveredBy(hold, item))
      ? this.#takeOver({ ...write, item, live, hold, dryRun }, writer)
      : writer.apply({ ...write, live });
  }

  /** A held object gets this install's marks and nothing else. */
  async #takeOver(handover: Handover, writer: Writer): Promise<KubeObject> {
    const { live, held } = await handOver(handover, this.#cluster);
    if (held) this.held.set(identityOf(live), held);
    if (handover.dryRun) return live;
    return held
      ? writer.patch(
          handover.resource,
          live,
          joinPatch(live, this.#options.claimant, { holdsData: holdsKeys(handover.item) }),
        )
      : writer.apply({ ...handover, live });
  }

  #withOwners({ purpose, crd, ...item }: Rendered, live?: Observed): Manifest {
    const { claimant } = this.#options;
    const object = withoutMarks(item.object);
    if (purpose === 'userRole') {
      const owner = this.#cluster.apis.listed(crd ?? '');
      return { ...object, metadata: { ...object.metadata, ownerReferences: owner && [referenceTo(owner)] } };
    }
    const isShareable = purpose === 'crd' || purpose === 'shipped';
    const signed = isShareable ? stamped(object, { annotations: signatureOf(object, claimant) }) : object;
    return marked(signed, live, claimant, { holdsData: holdsKeys({ ...item, purpose }) });
  }
}

function holdsKeys({ purpose, object }: Rendered): boolean {
  return purpose === 'shipped' && isDataObject(object);
}

/** By OLM, or by a restore. */
function isLeftBehind(live: Observed): boolean {
  return !hasBeenApplied(live) && (isManaged(live) || ownersOf(live).length > 0);
}

/** Rendering can only guess whether an add-on's kind is namespaced. */
export function placed(item: Rendered, { namespaced }: Resource<KubeObject>, home: string): Rendered {
  const { metadata } = item.object;
  const namespace = namespaced ? (metadata.namespace ?? home) : undefined;
  return { ...item, object: { ...item.object, metadata: { ...metadata, namespace } } };
}

/** A shipped object is known by its kind and name, since the cluster decides whether it has a namespace. */
function placeOf(purpose: Purpose, object: KubeObject): string {
  return purpose === 'shipped' ? `${groupKindOf(object)} ${object.metadata.name}` : identityOf(object);
}

function placesOf(item: Rendered): string[] {
  const variants = item.fallbackName ? [item, renamed(item, item.fallbackName)] : [item];
  return variants.map(({ purpose, object }) => placeOf(purpose, object));
}

function renamed(item: Rendered, name: string): Rendered {
  return { ...item, object: { ...item.object, metadata: { ...item.object.metadata, name } } };
}
