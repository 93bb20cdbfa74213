export interface BackupSettings {
  /** In milliseconds. */
  retention: number;
  /** The most JSON that one backup may contain, in bytes before compression. */
  limit: number;
}

export const DEFAULT_BACKUP_SETTINGS: BackupSettings = { retention: 30 * 86_400_000, limit: 64 * 2 ** 20 };
