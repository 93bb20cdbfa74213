// Encrypts the parts of a backup with AES-256-GCM. A part is its nonce, its ciphertext and its tag, in that order.
import { createCipheriv, createDecipheriv, randomBytes } from 'node:crypto';
import { type BackupKey, backupKeys } from '../../api/backup-key.ts';
import type { KubeClient } from '../../kube/client.ts';
import { typeOf } from '../../meta/resource.ts';

const KEY_FORMAT = 1;
const CIPHER = 'aes-256-gcm';
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

/** A new key gets a random name, so that one restored from another cluster never collides with it. */
export async function currentKey(client: KubeClient): Promise<BackupKey> {
  const found = (await client.list(backupKeys)).find(
    ({ metadata, spec }) => spec.format === KEY_FORMAT && !metadata.deletionTimestamp,
  );
  return (
    found ??
    client.create(backupKeys, {
      ...typeOf(backupKeys),
      metadata: { name: `steward-${randomBytes(5).toString('hex')}` },
      spec: { format: KEY_FORMAT, key: randomBytes(32).toString('hex') },
    })
  );
}

export function encrypt(bytes: Buffer, { spec }: BackupKey): Buffer {
  const nonce = randomBytes(NONCE_BYTES);
  const cipher = createCipheriv(CIPHER, Buffer.from(spec.key, 'hex'), nonce);
  return Buffer.concat([nonce, cipher.update(bytes), cipher.final(), cipher.getAuthTag()]);
}

/** Throws if the part has been changed, or was encrypted with another key. */
export function decrypt(part: Buffer, { spec }: BackupKey): Buffer {
  const decipher = createDecipheriv(CIPHER, Buffer.from(spec.key, 'hex'), part.subarray(0, NONCE_BYTES), {
    authTagLength: TAG_BYTES,
  });
  decipher.setAuthTag(part.subarray(-TAG_BYTES));
  const bytes = decipher.update(part.subarray(NONCE_BYTES, -TAG_BYTES));
  decipher.final();
  return bytes;
}
