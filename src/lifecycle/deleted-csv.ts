// What becomes of an operator whose CSV has been deleted.

/**
 * Reinstall: its objects stay, and the CSV is made again. Retire: what only this version had is removed, and the operator
 * goes on in another. Remove: it is uninstalled. Orphan: its objects stay, and nothing manages them.
 */
export type DeletionOutcome = 'Reinstall' | 'Retire' | 'Remove' | 'Orphan';

interface Deletion {
  isNamespaceGoing: boolean;
  /** Its revision has come from a backup that lacks the CSV. */
  isRestored: boolean;
  /** Its revision has saved the deleted CSV, so the reinstall has begun. */
  isRecorded: boolean;
  isSubscribed: boolean;
  /** It came from a bundle, and has been applied. */
  isReinstallable: boolean;
  hasOtherVersion: boolean;
  /** It was deleted with `--cascade=orphan`. */
  isOrphaned: boolean;
  mayOrphan: boolean;
}

export function outcomeOfDeletion(deletion: Deletion): DeletionOutcome {
  if (deletion.isRestored) return 'Orphan';
  if (deletion.isNamespaceGoing) return 'Remove';
  if (deletion.hasOtherVersion) return 'Retire';
  if (deletion.isRecorded || (deletion.isSubscribed && deletion.isReinstallable)) return 'Reinstall';
  if (deletion.isOrphaned && deletion.mayOrphan) return 'Orphan';
  return deletion.isSubscribed ? 'Retire' : 'Remove';
}
