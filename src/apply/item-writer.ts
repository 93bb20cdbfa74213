// Writes one of an install's objects: decides whether it may, whose the object then is, and what it leaves to others.
import { Blocker } from '../api/blocker.ts';
import type { Warning } from '../api/csv-status.ts';
import { isManaged } from '../api/labels.ts';
import { type HeldChange, type Hold, isCoveredBy } from '../lifecycle/holds.ts';
import { autoscalers, type Crd, crds } from '../meta/builtin.ts';
import { sameJson } from '../meta/hash.ts';
import { type KubeObject, type Manifest, stamped } from '../meta/object.ts';
import { describe, identityOf, isKind, type Resource } from '../meta/resource.ts';
import { recordAt } from '../meta/strings.ts';
import { isLongRunning } from '../meta/workloads.ts';
import type { Purpose, Rendered } from '../render/installation.ts';
import type { Cluster } from '../state/cluster.ts';
import { isInstalled } from '../state/lineage.ts';
import { hasBeenApplied, type Observed } from '../state/observed.ts';
import {
  joinPatch,
  type Owner,
  ownersOf,
  referenceTo,
  withoutOwnerMetadata,
  withOwnerMetadata,
} from '../state/owner-metadata.ts';
import { conversionPatch } from './crd/conversion.ts';
import { conversionAfter, isConvertedBySameCsv, prepareConversion, type Sharing } from './crd/converters.ts';
import { adopt, isAdoptable } from './ownership/adoption.ts';
import { checkProvenance, coOwnersOf, decideClaim, hasContentOf, signatureOf } from './ownership/claim.ts';
import { type Handover, handOver } from './ownership/handover.ts';
import { isDataObject, protectStoredKeys, withoutKeys, withoutStringData } from './stored-keys.ts';
import { Writer } from './writer.ts';

/** Written with Steward's own permissions even in a scoped install, since they grant the operator next to nothing. */
export const UNSCOPED_PURPOSES: Purpose[] = ['crd', 'userRole', 'condition'];

export interface WriteOptions {
  owner: Owner;
  /** The ServiceAccount to write as. */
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
  /** Called with each warning of the API server about an object that it accepts, as when a field is deprecated. */
  onWarning?: (object: Manifest, text: string) => void;
}

/** Where a write records what it has found. */
export interface Findings {
  warnings: Warning[];
  held: Map<string, HeldChange>;
  replaced: Map<string, string>;
}

export class ItemWriter {
  readonly #cluster: Cluster;
  readonly #options: WriteOptions;
  readonly #findings: Findings;
  readonly #ownWriter: Writer;
  readonly #scopedWriter: Writer;

  constructor(cluster: Cluster, options: WriteOptions, findings: Findings) {
    const { owner, serviceAccount, dryRun = false } = options;
    const { client } = cluster;
    const user = `system:serviceaccount:${owner.namespace}:${serviceAccount}`;
    this.#cluster = cluster;
    this.#options = options;
    this.#findings = findings;
    this.#ownWriter = new Writer(cluster, client, dryRun);
    this.#scopedWriter = serviceAccount ? new Writer(cluster, client.as({ user }), dryRun) : this.#ownWriter;
  }

  #coOwnersOf(live: Observed | undefined): string[] {
    return live ? coOwnersOf(live, this.#options.owner, (key) => isInstalled(key, this.#cluster)) : [];
  }

  sharingOf(crd: Manifest, live: Observed | undefined): Sharing {
    const home = this.#options.owner.namespace;
    return { wanted: crd as Crd, live: live as Crd | undefined, home, coOwners: this.#coOwnersOf(live) };
  }

  /** Leaves out the keys of a shipped Secret or ConfigMap in which someone else has stored a value. */
  async write(
    item: Rendered,
    resource: Resource<KubeObject>,
    found: Observed | undefined,
    hold: Hold | undefined,
  ): Promise<{ result?: KubeObject; leftKeys?: string[] }> {
    const isOurs = found && (isManaged(found) || ownersOf(found).length > 0);
    if (!isOurs || !storesKeys(item)) return { result: await this.#write(item, resource, found, hold) };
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

  /** Gives the object after the write, or nothing if it is only borrowed or is left alone. */
  async #write(
    item: Rendered,
    resource: Resource<KubeObject>,
    found: Observed | undefined,
    hold: Hold | undefined,
    leftKeys: string[] = [],
  ): Promise<KubeObject | undefined> {
    const { owner, completeCrd, clearedCrds, dryRun, onWarning } = this.#options;
    const writer = UNSCOPED_PURPOSES.includes(item.purpose) ? this.#ownWriter : this.#scopedWriter;
    const isAdopted = found && isAdoptable(item, found, owner, this.#cluster);
    const live = isAdopted ? await adopt(item, resource, { owner, writer }, this.#cluster) : found;
    if (live) checkProvenance(item, live, owner);
    const isCleared = item.purpose === 'crd' && clearedCrds?.includes(item.object.metadata.name);
    const claim = live && !isCleared ? decideClaim(item, live, owner, this.#coOwnersOf(live)) : 'write';
    if (claim instanceof Blocker) throw claim;
    if (claim === 'borrow') return undefined;

    // The write fails if the owners have changed since, so two teams that come at once cannot both pass as alone.
    const sharing = item.purpose === 'crd' ? this.sharingOf(item.object, live) : undefined;
    const isPreview = Boolean(dryRun) || isCoveredBy(hold, item);
    const decide = isPreview ? conversionAfter : prepareConversion;
    const conversion = sharing && (await decide(claim, sharing, this.#cluster));
    const keepsConversion = sameJson(conversion, sharing?.live?.spec.conversion);
    if (
      live &&
      (claim === 'join' || (keepsConversion && sharing && isConvertedBySameCsv(sharing, owner.name)))
    ) {
      const isHeld = !keepsConversion && isCoveredBy(hold, item);
      if (isHeld)
        this.#findings.held.set(identityOf(live), {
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
            ...joinPatch(live, owner, { hasData: storesKeys(item) }),
            spec,
          });
    }

    const complete = item.purpose === 'crd' ? await completeCrd(item.object, isPreview) : item.object;
    if (!('kind' in complete)) {
      this.#findings.warnings.push(complete);
      return undefined;
    }
    if (dryRun && !hold && live && hasContentOf(live, complete)) return live;
    const content = isKind(complete, crds)
      ? { ...complete, spec: { ...complete.spec, conversion } }
      : complete;
    const owned = this.#withOwners({ ...item, object: content }, live);
    const object = storesKeys(item) ? withoutKeys(withoutStringData(owned), leftKeys) : owned;
    const write = {
      resource,
      whole: object,
      onReplace: (description: string) => void this.#findings.replaced.set(identityOf(object), description),
      onWarning: onWarning && ((text: string) => onWarning(object, text)),
      object: live ? await withoutYieldedFields(object, live, this.#cluster) : object,
    };
    const needsHandover = live && !isAdopted && !dryRun && isLeftBehind(live);
    return live && (needsHandover || isCoveredBy(hold, item))
      ? this.#takeOver({ ...write, item, live, hold, dryRun }, writer)
      : writer.apply({ ...write, live });
  }

  /** A held object gets this install's owner metadata and nothing else. */
  async #takeOver(handover: Handover, writer: Writer): Promise<KubeObject> {
    const { live, held } = await handOver(handover, this.#cluster);
    if (held) this.#findings.held.set(identityOf(live), held);
    if (handover.dryRun) return live;
    return held
      ? writer.patch(
          handover.resource,
          live,
          joinPatch(live, this.#options.owner, { hasData: storesKeys(handover.item) }),
        )
      : writer.apply({ ...handover, live });
  }

  #withOwners({ purpose, crd, ...item }: Rendered, live?: Observed): Manifest {
    const { owner } = this.#options;
    const object = withoutOwnerMetadata(item.object);
    if (purpose === 'userRole') {
      const definition = this.#cluster.apis.listed(crd ?? '');
      return {
        ...object,
        metadata: { ...object.metadata, ownerReferences: definition && [referenceTo(definition)] },
      };
    }
    const isShareable = purpose === 'crd' || purpose === 'shipped';
    const signed = isShareable ? stamped(object, { annotations: signatureOf(object, owner) }) : object;
    return withOwnerMetadata(signed, live, owner, { hasData: storesKeys({ ...item, purpose }) });
  }
}

export function storesKeys({ purpose, object }: Rendered): boolean {
  return purpose === 'shipped' && isDataObject(object);
}

/** Whether OLM or a restore has written the object, and Steward has never applied it. */
function isLeftBehind(live: Observed): boolean {
  return !hasBeenApplied(live) && (isManaged(live) || ownersOf(live).length > 0);
}

/** A workload's replicas are left to its autoscaler. */
async function withoutYieldedFields(object: Manifest, live: Observed, cluster: Cluster): Promise<Manifest> {
  const isYielded = isLongRunning(object) && (await isAutoscaled(live, cluster));
  return isYielded ? { ...object, spec: { ...recordAt(object, 'spec'), replicas: undefined } } : object;
}

async function isAutoscaled({ kind, metadata, scaledBy }: Observed, { client }: Cluster): Promise<boolean> {
  if (!scaledBy) return false;
  if (scaledBy.subresource === 'scale' && !scaledBy.manager?.startsWith('kubectl')) return true;
  const nearby = await client.list(autoscalers, { namespace: metadata.namespace });
  return nearby.some(
    ({ spec: { scaleTargetRef: target } }) => target.kind === kind && target.name === metadata.name,
  );
}
