// Reads backups, one part at a time, with whatever permissions the client has.
import { createHash } from 'node:crypto';
import { pipeline, Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { backupKeys } from '../../api/backup-key.ts';
import type { KubeClient } from '../../kube/client.ts';
import { secrets } from '../../meta/builtin.ts';
import { fromJson } from '../../meta/json.ts';
import { decrypt } from './encryption.ts';
import {
  type Backup,
  type Entry,
  indexNameOf,
  isIndex,
  LostBackupKey,
  parseIndex,
  PART_KEY,
  UnreadableBackup,
} from './format.ts';

/** Where the backups are: the global namespace. */
export interface BackupLocation {
  client: KubeClient;
  namespace: string;
}

export async function getBackup(
  { client, namespace }: BackupLocation,
  name: string,
): Promise<Backup | undefined> {
  const secret = await client.get(secrets, { namespace, name: indexNameOf(name) });
  return secret && isIndex(secret) ? parseIndex(secret) : undefined;
}

/** Throws UnreadableBackup unless every part is there, unchanged, and can be decrypted. */
export async function verifyBackup(location: BackupLocation, backup: Backup): Promise<void> {
  const hash = createHash('sha256');
  for await (const part of partsOf(location, backup)) hash.update(part);
  if (hash.digest('hex') !== backup.digest)
    throw new UnreadableBackup(backup.name, 'its content does not match its checksum');
  // All parts have the same key, so the first one proves it.
  await decryptedPartsOf(location, backup).next();
}

/** In the order in which they were saved. Call `verifyBackup` first, or damage shows only when it is reached. */
export async function* entriesOf(location: BackupLocation, backup: Backup): AsyncGenerator<Entry> {
  // The loop below receives any error, since the pipeline destroys its last stream with it.
  const text = pipeline(
    Readable.from(decryptedPartsOf(location, backup), { objectMode: false }),
    createGunzip().setEncoding('utf8'),
    () => undefined,
  );
  let unfinished = '';
  for await (const chunk of text as AsyncIterable<string>) {
    const lines = chunk.split('\n');
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? '';
    for (const line of lines) yield fromJson(line) as Entry;
  }
}

async function* decryptedPartsOf(location: BackupLocation, backup: Backup): AsyncGenerator<Buffer> {
  const name = backup.encryptedWith;
  const key = await location.client.get(backupKeys, { name });
  const unreadable = (state: string, cause?: unknown) =>
    new LostBackupKey(
      backup.name,
      `its BackupKey ${name} ${state}. Restore that object from a backup of the cluster, or delete this backup`,
      { cause },
    );
  if (!key) throw unreadable('is missing');
  for await (const part of partsOf(location, backup)) {
    let bytes: Buffer;
    try {
      bytes = decrypt(part, key);
    } catch (cause) {
      throw unreadable('has been changed', cause);
    }
    yield bytes;
  }
}

async function* partsOf({ client, namespace }: BackupLocation, backup: Backup): AsyncGenerator<Buffer> {
  for (const name of backup.parts) {
    const part = await client.get(secrets, { namespace, name });
    if (!part) throw new UnreadableBackup(backup.name, `its Secret ${namespace}/${name} is missing`);
    yield Buffer.from(part.data?.[PART_KEY] ?? '', 'base64');
  }
}
