// Writes the CRDs of an installed release: one that someone has edited, and one that has waited for its conversion webhook.
// Objects may have data that the edit let in, so a repair is checked, fenced and backed up like an upgrade.
import type { Warning } from '../../api/csv-status.ts';
import { describeBlockers } from '../../check/crd/result.ts';
import type { Crd } from '../../meta/builtin.ts';
import { inParallel } from '../../parallel.ts';
import type { Rendered } from '../../render/installation.ts';
import { isOwnApply } from '../../state/other-writers.ts';
import type { Owner } from '../../state/owner-metadata.ts';
import type { Applier } from '../applier.ts';
import type { ApplyContext } from '../context.ts';
import type { WriteOptions } from '../item-writer.ts';
import { restoreStoredVersions } from '../migration/mixed-objects.ts';
import type { Revert } from '../other-writers/policy.ts';
import type { CrdUpgrade } from './check.ts';
import { fenceLock } from './fence.ts';
import { fencedWrite, narrowingsIn } from './fenced-write.ts';
import type { BackupOrigin } from './last-check.ts';
import { reviewCrds, UnsafeCrds } from './review.ts';

/** Stops the applier, whose write names a resourceVersion that raising the fence would make stale. */
class NeedsFence extends Error {
  readonly upgrade: CrdUpgrade;
  readonly backupOrigin: BackupOrigin;

  constructor(upgrade: CrdUpgrade, backupOrigin: BackupOrigin) {
    super(`CRD ${upgrade.crd} can be put back only under a write fence`);
    this.upgrade = upgrade;
    this.backupOrigin = backupOrigin;
  }
}

interface RepairOptions extends Pick<WriteOptions, 'onReverted'> {
  /** Set while the release is still taking over from another. */
  backupOrigin?: BackupOrigin;
}

/** For one pass over one CSV. The applier's `completeCrd` must end in `review`. */
export class CrdRepairs {
  readonly #context: ApplyContext;
  /** The outcomes of the last check, for the CRDs that have had one. */
  readonly #checked = new Map<string, () => Promise<Crd | Warning>>();
  /** The edits that the write of each CRD undoes. */
  readonly #reverts = new Map<string, Revert[] | undefined>();
  readonly #options: RepairOptions;

  constructor(context: ApplyContext, options: RepairOptions = {}) {
    this.#context = context;
    this.#options = options;
  }

  async apply(items: Rendered[], applier: Applier): Promise<void> {
    await inParallel(items, async (item) => {
      await applier.apply([item]).catch((error: unknown) => {
        if (!(error instanceof NeedsFence)) throw error;
        return this.#applyFenced(error, () => applier.apply([item]));
      });
      const reverts = this.#reverts.get(item.object.metadata.name);
      if (reverts?.length) this.#options.onReverted?.(item.object, reverts);
    });
  }

  /** Returns what to write in place of the live CRD, or the reason to leave that alone. */
  async review(shipped: Crd, owner: Owner, isPreview: boolean): Promise<Crd | Warning> {
    const { name } = shipped.metadata;
    const { cluster, backups, locks } = this.#context;
    const checked = this.#checked.get(name);
    if (checked) return checked();
    // Another install's fence is not an edit to undo.
    if (!isPreview) await locks.withLocks([fenceLock(name)], () => Promise.resolve());

    const [upgrade] = await reviewCrds([shipped], { owner, backupLimit: backups.limit }, cluster);
    if (!upgrade) return shipped;
    if (upgrade.blockers.length > 0 || upgrade.migration) return unsafe(upgrade);
    if (isPreview) return upgrade.successor;
    await restoreStoredVersions(upgrade.live, upgrade.successor, cluster);
    this.#reverts.set(name, upgrade.reverts);
    if (narrowingsIn([upgrade]).length === 0) return upgrade.successor;
    throw new NeedsFence(upgrade, this.#options.backupOrigin ?? backupOriginOf(upgrade, owner));
  }

  async #applyFenced({ upgrade, backupOrigin }: NeedsFence, apply: () => Promise<void>): Promise<void> {
    const { crd, live, successor } = upgrade;
    try {
      await fencedWrite(narrowingsIn([upgrade]), { ...this.#context, backupOrigin }, (expect) => {
        this.#checked.set(crd, () => expect(live).then(() => successor));
        return apply();
      });
    } catch (error) {
      if (!(error instanceof UnsafeCrds)) throw error;
      const blockers = error.unsafe.flatMap((blocked) => blocked.blockers);
      this.#reverts.delete(crd);
      this.#checked.set(crd, () => Promise.resolve(unsafe({ ...upgrade, blockers })));
      await apply();
    }
  }
}

function unsafe(upgrade: CrdUpgrade): Warning {
  const cause = describeBlockers([upgrade]) || 'Objects use a version that the bundle lacks.';
  return {
    reason: 'RepairUnsafe',
    message: `CRD ${upgrade.crd} has been changed, and is not put back. ${cause}`,
  };
}

/** The time of Steward's last apply is the same for each attempt at one repair, and differs for the next repair. */
function backupOriginOf(
  { live }: CrdUpgrade,
  { uid, namespace, name, package: packageName }: Owner,
): BackupOrigin {
  const applied = live.metadata.managedFields?.find(isOwnApply);
  return {
    cause: 'Repair',
    operator: { namespace, name: packageName ?? name },
    key: `${uid}/${applied?.time}`,
  };
}
