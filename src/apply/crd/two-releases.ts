// What to write when the live CRD is from one release of a package, and another release must work with it too.
import { Blocker } from '../../api/blocker.ts';
import { WRITTEN_BY_ANNOTATION } from '../../api/labels.ts';
import { compareCrds } from '../../check/crd/changes.ts';
import { isUnconverted, UNCONVERTED } from '../../check/crd/conversion.ts';
import { convertsByWebhook, hasSameVersions } from '../../check/crd/versions.ts';
import { widen, type Widened, widenForEarlier } from '../../check/crd/widen.ts';
import { hasStatus } from '../../kube/errors.ts';
import { type Crd, crds, servedVersions } from '../../meta/builtin.ts';
import { sameJson } from '../../meta/hash.ts';
import { type KubeObject, parseKey } from '../../meta/object.ts';
import { typeOf } from '../../meta/resource.ts';
import type { Cluster } from '../../state/cluster.ts';
import { type Owner, withOwnerMetadata } from '../../state/owner-metadata.ts';
import { listOf, printable, truncate } from '../../text/prose.ts';
import { coOwnersOf } from '../ownership/claim.ts';
import { Writer } from '../writer.ts';
import type { CrdUpgrade } from './check.ts';
import { isRejected } from './fence.ts';

export interface Releases {
  live: Crd;
  /** The CRD in the bundle that is being installed or repaired. */
  shipped: Crd;
  owner: Owner;
  /** The keys of the other installs that own the CRD. */
  coOwners: string[];
  /** Checks a CRD as the live one's successor. */
  check: (successor: Crd) => Promise<CrdUpgrade>;
}

/** For a rollback, or an install of an earlier release. Returns nothing if the live CRD already suits that release. */
export async function forEarlierRelease(
  releases: Releases,
  mayDowngrade: boolean,
  cluster: Cluster,
): Promise<CrdUpgrade | undefined> {
  const { live, shipped, owner, check } = releases;
  if (!mayDowngrade) {
    // Another package's copy of a CRD is not a release of this package, so it is left alone.
    if (!isWrittenBy(live, `${owner.package}/`)) return undefined;
    // The installs on the later release rely on its validation.
    const widened = await withDryRun(widenForEarlier(live, shipped, 'fields'), live, cluster);
    if (widened.conflicts.length > 0) throw conflictBlocker(widened, releases);
    return schemaOnlyUpgrade(live, widened, owner);
  }

  const isPlain = !convertsByWebhook(live) && !convertsByWebhook(shipped);
  const servesAll = servedVersions(shipped).every((version) => servedVersions(live).includes(version));
  const isEarlierWider = narrows(shipped, live) && !narrows(live, shipped);
  const prefersBoth = isPlain && servesAll && !isEarlierWider;
  const both = () => withDryRun(widenForEarlier(live, shipped, 'validation'), live, cluster);
  const preferred = prefersBoth ? await both() : undefined;
  if (preferred?.conflicts.length === 0) return schemaOnlyUpgrade(live, preferred, owner);

  const back = await check(shipped);
  const worksAsItIs =
    !convertsByWebhook(live) || (convertsByWebhook(shipped) && hasSameVersions(live, shipped));
  // A downgrade may also drop status fields, which is no blocker but counts in `affected`.
  if ((back.blockers.length === 0 && back.affected === 0) || !worksAsItIs) return back;
  const widened = preferred ?? (await both());
  return widened.conflicts.length === 0 ? schemaOnlyUpgrade(live, widened, owner) : back;
}

/** For an upgrade or a repair. While other releases run on a shared CRD, their fields stay in it. */
export async function forLaterRelease(releases: Releases, cluster: Cluster): Promise<CrdUpgrade> {
  const { live, shipped, owner, coOwners, check } = releases;
  // A release that is being rolled back to has put its owner metadata on the CRD before its CSV exists.
  const others = coOwners.length > 0 ? coOwnersOf(live, owner, () => true) : [];
  const isMixed = others.some((key) => parseKey(key).name !== owner.name);
  const { crd } = isMixed ? widen(shipped, live, 'fields') : { crd: shipped };
  if (sameJson(crd.spec, shipped.spec)) return check(shipped);

  // An upgrade is still blocked by an object that uses a field which it drops, and an accepted loss still happens.
  const isRepair = isWrittenBy(live, `${owner.package}/${owner.version}/`);
  const own = isRepair ? undefined : await check(shipped);
  const isBlocked = own?.blockers.some(({ reason }) => reason !== 'BackupTooLarge');
  if (own && (isBlocked || own.migration || (own.mayHarm && own.affected > 0))) return own;
  if (await rejectionOf(crd, live, cluster)) return own ?? check(shipped);

  const upgrade = await check(crd);
  const note = `CRD ${upgrade.crd} keeps the fields that ${owner.name} lacks, since other releases share it.`;
  return { ...upgrade, notes: [...upgrade.notes, note] };
}

/** The CRD stays the later release's, so that no install of the earlier one replaces it in a repair. */
export async function writeSchemas(
  { live, successor }: CrdUpgrade,
  owner: Owner,
  cluster: Cluster,
): Promise<void> {
  const { name, resourceVersion, annotations } = live.metadata;
  const ownerMetadata = withOwnerMetadata<KubeObject>({ ...typeOf(crds), metadata: { name } }, live, owner)
    .metadata.annotations;
  // The content matches no release, so replace its hash: the next release is then checked against the objects.
  const content = isUnconverted(live) ? UNCONVERTED : 'widened';
  const author = annotations?.[WRITTEN_BY_ANNOTATION]?.replace(/[^/]*$/, content);
  const patch = {
    metadata: { resourceVersion, annotations: { ...ownerMetadata, [WRITTEN_BY_ANNOTATION]: author } },
    spec: { versions: successor.spec.versions },
  };
  await new Writer(cluster, cluster.client, false).patch(crds, live, patch);
}

/** A wider schema prunes nothing, so no object is read. */
function schemaOnlyUpgrade(live: Crd, { crd: successor }: Widened, owner: Owner): CrdUpgrade | undefined {
  if (sameJson(successor.spec, live.spec)) return undefined;
  const crd = live.metadata.name;
  return {
    crd,
    changes: compareCrds(live, successor),
    blockers: [],
    notes: [`CRD ${crd} keeps the fields of its later release, and accepts those of ${owner.name} too.`],
    examined: 0,
    affected: 0,
    live,
    successor,
    needs: [],
    keepsLive: true,
  };
}

/** Whether the second CRD would drop, or could reject, something that the first accepts. */
function narrows(first: Crd, second: Crd): boolean {
  return compareCrds(first, second).some((change) =>
    'risky' in change ? change.risky : ['VersionDropped', 'VersionUnserved'].includes(change.type),
  );
}

export function isWrittenBy({ metadata }: Crd, prefix: string): boolean {
  return metadata.annotations?.[WRITTEN_BY_ANNOTATION]?.startsWith(prefix) ?? false;
}

/** Two valid schemas can join to an invalid one, as when a rule no longer fits its cost budget. */
async function withDryRun(widened: Widened, live: Crd, cluster: Cluster): Promise<Widened> {
  if (widened.conflicts.length > 0 || sameJson(widened.crd.spec, live.spec)) return widened;
  const rejection = await rejectionOf(widened.crd, live, cluster);
  return rejection
    ? { ...widened, conflicts: [`the API server rejects a schema for both: ${rejection}`] }
    : widened;
}

export async function rejectionOf({ spec: { versions } }: Crd, live: Crd, { client }: Cluster) {
  try {
    await client.patch(crds, live.metadata, { spec: { versions } }, { dryRun: true, metadataOnly: true });
  } catch (error) {
    if (isRejected(error)) return truncate(error.message, 400);
    // A preview may lack the permission for a dry run. An admission policy that denies the dry run denies the real write too.
    if (!hasStatus(error, 400, 403, 422)) throw error;
  }
  return undefined;
}

function conflictBlocker({ conflicts }: Widened, { live, owner, coOwners }: Releases): Blocker {
  const shared = coOwners.length > 0 ? ` is shared with ${listOf(coOwners)}, and` : '';
  return new Blocker(
    'OwnerConflict',
    printable(
      `CRD ${live.metadata.name}${shared} comes from a later release that ${owner.name} cannot store its objects in: ` +
        `${listOf(conflicts)}. Use a release that fits it.`,
    ),
  );
}
