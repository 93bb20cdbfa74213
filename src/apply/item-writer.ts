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

export interface WriteContext extends WriteOptions {
  cluster: Cluster;
  /** Where a write records what it has found. */
  findings: { warnings: Warning[]; held: Map<string, HeldChange>; replaced: Map<string, string> };
}

interface ItemWrite {
  item: Rendered;
  resource: Resource<KubeObject>;
  live: Observed | undefined;
  hold: Hold | undefined;
}

function writerFor({ purpose }: Rendered, { cluster, owner, serviceAccount, dryRun = false }: WriteContext) {
  const user = `system:serviceaccount:${owner.namespace}:${serviceAccount}`;
  const isScoped = serviceAccount && !UNSCOPED_PURPOSES.includes(purpose);
  return new Writer(cluster, isScoped ? cluster.client.as({ user }) : cluster.client, dryRun);
}

function installedCoOwners(live: Observed | undefined, { owner, cluster }: WriteContext): string[] {
  return live ? coOwnersOf(live, owner, (key) => isInstalled(key, cluster)) : [];
}

export function sharingOf(crd: Manifest, live: Observed | undefined, context: WriteContext): Sharing {
  const coOwners = installedCoOwners(live, context);
  return { wanted: crd as Crd, live: live as Crd | undefined, home: context.owner.namespace, coOwners };
}

/** Leaves out the keys of a shipped Secret or ConfigMap in which someone else has stored a value. */
export async function writeItem(
  write: ItemWrite,
  context: WriteContext,
): Promise<{ result?: KubeObject; leftKeys?: string[] }> {
  const { item, resource, live: found } = write;
  const isOurs = found && (isManaged(found) || ownersOf(found).length > 0);
  if (!isOurs || !storesKeys(item)) return { result: await claimAndWrite(write, context) };
  const { live, leftKeys } = await protectStoredKeys(item.object, found, resource, context.cluster, context);
  const result = await claimAndWrite({ ...write, live }, context, leftKeys);
  return { result, leftKeys: leftKeys.length > 0 ? leftKeys : undefined };
}

/** Gives the object after the write, or nothing if it is only borrowed or is left alone. */
async function claimAndWrite(
  { item, resource, live: found, hold }: ItemWrite,
  context: WriteContext,
  leftKeys: string[] = [],
): Promise<KubeObject | undefined> {
  const { cluster, findings, owner, completeCrd, clearedCrds, dryRun, onWarning } = context;
  const writer = writerFor(item, context);
  const isAdopted = found && isAdoptable(item, found, owner, cluster);
  const live = isAdopted ? await adopt(item, resource, { owner, writer }, cluster) : found;
  if (live) checkProvenance(item, live, owner);
  const isCleared = item.purpose === 'crd' && clearedCrds?.includes(item.object.metadata.name);
  const claim =
    live && !isCleared ? decideClaim(item, live, owner, installedCoOwners(live, context)) : 'write';
  if (claim instanceof Blocker) throw claim;
  if (claim === 'borrow') return undefined;

  // The write fails if the owners have changed since, so two teams that come at once cannot both pass as alone.
  const sharing = item.purpose === 'crd' ? sharingOf(item.object, live, context) : undefined;
  const isPreview = Boolean(dryRun) || isCoveredBy(hold, item);
  const decide = isPreview ? conversionAfter : prepareConversion;
  const conversion = sharing && (await decide({ ...sharing, isJoining: claim === 'join' }, cluster));
  const keepsConversion = sameJson(conversion, sharing?.live?.spec.conversion);
  if (
    live &&
    (claim === 'join' || (keepsConversion && sharing && isConvertedBySameCsv(sharing, owner.name)))
  ) {
    const isHeld = !keepsConversion && isCoveredBy(hold, item);
    if (isHeld)
      findings.held.set(identityOf(live), {
        object: describe(live),
        action: 'change',
        fields: ['spec.conversion'],
      });
    const spec =
      !sharing || keepsConversion || isHeld ? undefined : await conversionPatch(sharing, conversion, cluster);
    if (dryRun) return live;
    return writer.patch(resource, live, { ...joinPatch(live, owner, { hasData: storesKeys(item) }), spec });
  }

  const complete = item.purpose === 'crd' ? await completeCrd(item.object, isPreview) : item.object;
  if (!('kind' in complete)) {
    findings.warnings.push(complete);
    return undefined;
  }
  if (dryRun && !hold && live && hasContentOf(live, complete)) return live;
  const content = isKind(complete, crds) ? { ...complete, spec: { ...complete.spec, conversion } } : complete;
  const owned = withOwners({ ...item, object: content }, live, context);
  const object = storesKeys(item) ? withoutKeys(withoutStringData(owned), leftKeys) : owned;
  const write = {
    resource,
    whole: object,
    onReplace: (description: string) => void findings.replaced.set(identityOf(object), description),
    onWarning: onWarning && ((text: string) => onWarning(object, text)),
    object: live ? await withoutYieldedFields(object, live, cluster) : object,
  };
  const needsHandover = live && !isAdopted && !dryRun && isLeftBehind(live);
  return live && (needsHandover || isCoveredBy(hold, item))
    ? takeOver({ ...write, item, live, hold, dryRun }, writer, context)
    : writer.apply({ ...write, live });
}

/** A held object gets this install's owner metadata and nothing else. */
async function takeOver(handover: Handover, writer: Writer, context: WriteContext): Promise<KubeObject> {
  const { cluster, findings, owner } = context;
  const { live, held } = await handOver(handover, cluster);
  if (held) findings.held.set(identityOf(live), held);
  if (handover.dryRun) return live;
  if (!held) return writer.apply({ ...handover, live });
  const patch = joinPatch(live, owner, { hasData: storesKeys(handover.item) });
  return writer.patch(handover.resource, live, patch);
}

function withOwners(item: Rendered, live: Observed | undefined, { owner, cluster }: WriteContext): Manifest {
  const { purpose, crd } = item;
  const object = withoutOwnerMetadata(item.object);
  if (purpose === 'userRole') {
    const definition = cluster.apis.listed(crd ?? '');
    return {
      ...object,
      metadata: { ...object.metadata, ownerReferences: definition && [referenceTo(definition)] },
    };
  }
  const isShareable = purpose === 'crd' || purpose === 'shipped';
  const signed = isShareable ? stamped(object, { annotations: signatureOf(object, owner) }) : object;
  return withOwnerMetadata(signed, live, owner, { hasData: storesKeys(item) });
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
