import * as z from 'zod';
import { AGE, type ClusterObject, integer, type Kind, text } from './schema.ts';

const spec = z.object({
  format: integer.describe('The version of this record.'),
  key: text.regex(/^[0-9a-f]{64}$/).describe('An AES-256 key, in hexadecimal.'),
});

const schema = z.object({ spec });

export type BackupKey = ClusterObject<typeof schema>;

// Cluster-scoped and of Steward's own group, so that neither a role in the global namespace nor a permission on
// Secrets, which many operators have, is enough to read a backup.
export const backupKeys: Kind<BackupKey> = {
  apiVersion: 'operator-steward.io/v1alpha1',
  kind: 'BackupKey',
  plural: 'backupkeys',
  namespaced: false,
  description: 'Encrypts backups. Steward creates one with the first backup, and never deletes it.',
  columns: [AGE],
  schema,
};
