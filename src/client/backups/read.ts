// Lists, opens and deletes backups. A user gets only the saved objects that they may read in the cluster.
import pLimit from 'p-limit';
import { backupKeys } from '../../api/backup-key.ts';
import {
  type Backup,
  BACKUP_LABEL,
  type Entry,
  indexNameOf,
  isIndex,
  parseIndex,
  PART_LABEL,
  UnreadableBackup,
} from '../../apply/backup/format.ts';
import { type BackupLocation, entriesOf, getBackup, verifyBackup } from '../../apply/backup/read.ts';
import { remember } from '../../collections.ts';
import { hasStatus } from '../../kube/errors.ts';
import { secrets } from '../../meta/builtin.ts';
import type { KubeObject } from '../../meta/object.ts';
import { groupKindOf, type Resource } from '../../meta/resource.ts';
import { PARALLEL_REQUESTS } from '../../parallel.ts';
import { compareText, listOf } from '../../text/prose.ts';
import type { Access } from '../access.ts';
import { Declined } from '../model.ts';
import { may } from '../visible-namespaces.ts';

/** As `steward backup list -o json` prints it. */
export interface BackupRow {
  name: string;
  cause: string;
  operator: { namespace: string; name: string };
  savedAt: string;
  /** Absent: it is kept until it is deleted. */
  expiresAt?: string;
  /** The size of its objects as JSON. */
  bytes: number;
  /** How many objects were left out for the size limit. */
  omitted: number;
  /** Only what the user may read. `count` is absent if the user may read only some of the namespaces. */
  contents: { apiVersion: string; kind: string; namespaces: string[]; count?: number }[];
}

export interface OpenBackup {
  row: BackupRow;
  /** A sentence on what the user may not read, if there is any. */
  hidden?: string;
  entries(): AsyncIterable<Entry>;
  resourceOf(object: KubeObject): Resource;
}

/** The objects of one kind in one namespace, or in none. */
interface Section {
  resource: Backup['contents'][number];
  namespace?: string;
}

/** The newest first. With a namespace, only the backups that contain its objects or whose operator ran in it. */
export async function listBackups(access: Access, namespace?: string): Promise<BackupRow[]> {
  const { client, globalNamespace } = access;
  const labelSelector = `${BACKUP_LABEL},!${PART_LABEL}`;
  const indexes = await explained(
    access,
    client.list(secrets, { namespace: globalNamespace, labelSelector }),
  );
  const readable = readableAmong(access);
  const rows: BackupRow[] = [];
  for (const index of indexes.filter(isIndex)) {
    try {
      const backup = parseIndex(index);
      const sections = concerns(backup, namespace) ? await readable(sectionsOf(backup)) : undefined;
      if (sections && (sections.length > 0 || backup.contents.length === 0))
        rows.push(rowOf(backup, sections));
    } catch (error) {
      if (!(error instanceof UnreadableBackup)) throw error;
      access.onWarning?.(error.message);
    }
  }
  return rows.sort((a, b) => compareText(b.savedAt + b.name, a.savedAt + a.name));
}

/** With a namespace, only that namespace's objects and the cluster-scoped ones are returned. */
export async function openBackup(access: Access, name: string, namespace?: string): Promise<OpenBackup> {
  const location = locationOf(access);
  const backup = await find(access, name);
  const wanted = sectionsOf(backup).filter(
    (section) => !namespace || (section.namespace ?? namespace) === namespace,
  );
  if (wanted.length === 0)
    throw new Declined(
      `Backup ${name} contains no object${namespace ? ` of namespace ${namespace}. Leave out -n` : ''}.`,
    );
  const sections = await readableAmong(access)(wanted);
  if (sections.length === 0) throw new Declined(`You may not read the objects that backup ${name} contains.`);
  if (!(await may(access.client, 'get', backupKeys)))
    throw new Declined(
      `Backup ${name} is encrypted with BackupKey ${backup.encryptedWith}, which you may not read. Ask a cluster admin.`,
    );
  await explained(access, verifyBackup(location, backup));

  const keyOf = (type: Pick<KubeObject, 'apiVersion' | 'kind'>, place = '') =>
    `${groupKindOf(type)} ${place}`;
  const shown = new Set(sections.map((section) => keyOf(section.resource, section.namespace)));
  const hiddenKinds = new Set(
    wanted.filter((section) => !sections.includes(section)).map(({ resource }) => resource.kind),
  );
  return {
    row: rowOf(backup, sections),
    hidden:
      hiddenKinds.size > 0
        ? `Objects that you may not read are left out, of kind ${listOf([...hiddenKinds])}.`
        : undefined,
    async *entries() {
      for await (const entry of entriesOf(location, backup))
        if (shown.has(keyOf(entry.object, entry.object.metadata.namespace))) yield entry;
    },
    resourceOf: ({ apiVersion, kind }) =>
      backup.contents.find(
        (resource) => resource.apiVersion === apiVersion && resource.kind === kind,
      ) as Resource,
  };
}

/** Throws unless the user may delete the backup. Returns the function that deletes it. */
export async function prepareDeletion(
  access: Access,
  name: string,
  namespace?: string,
): Promise<() => Promise<void>> {
  const { client, globalNamespace } = access;
  const backup = await find(access, name).catch((error: unknown) => {
    if (!(error instanceof UnreadableBackup)) throw error;
  });
  if (backup && !concerns(backup, namespace))
    throw new Declined(`Backup ${name} is not of namespace ${namespace}. Check its name, or leave out -n.`);
  const sections = backup ? sectionsOf(backup) : [];
  if ((await readableAmong(access)(sections)).length < sections.length)
    throw new Declined(`You may not delete backup ${name}, since it contains objects that you may not read.`);
  if (!(await may(client, 'delete', secrets, globalNamespace)))
    throw new Declined(
      `Deleting a backup takes permission to delete Secrets in namespace ${globalNamespace}.`,
    );
  return async () => {
    // The index goes first, so that a backup is never listed without its parts. The manager deletes any that are left.
    for (const secret of [indexNameOf(name), ...(backup?.parts ?? [])])
      await client.delete(secrets, { namespace: globalNamespace, name: secret });
  };
}

function locationOf({ client, globalNamespace }: Access): BackupLocation {
  return { client, namespace: globalNamespace };
}

async function find(access: Access, name: string): Promise<Backup> {
  const backup =
    /^[a-z\d-]{1,63}$/.test(name) && (await explained(access, getBackup(locationOf(access), name)));
  if (backup) return backup;
  throw new Declined(
    `There is no backup "${name}" in namespace ${access.globalNamespace}. See: steward backup list`,
  );
}

function explained<T>({ globalNamespace }: Access, reading: Promise<T>): Promise<T> {
  return reading.catch((error: unknown) => {
    if (!hasStatus(error, 403)) throw error;
    throw new Declined(
      `Backups are Secrets in namespace ${globalNamespace}, which you may not read. Ask a cluster admin.`,
    );
  });
}

function concerns({ operator, contents }: Backup, namespace: string | undefined): boolean {
  return (
    !namespace ||
    operator.namespace === namespace ||
    contents.some(({ namespaces }) => namespaces.includes(namespace))
  );
}

function sectionsOf({ contents }: Backup): Section[] {
  return contents.flatMap((resource): Section[] =>
    resource.namespaced ? resource.namespaces.map((namespace) => ({ resource, namespace })) : [{ resource }],
  );
}

/** RBAC goes by names, so the API server can answer for a kind or a namespace that no longer exists. */
function readableAmong({ client }: Access): (sections: Section[]) => Promise<Section[]> {
  const answers = new Map<string, Promise<boolean>>();
  const mayGet = ({ resource, namespace }: Section) =>
    remember(answers, `${groupKindOf(resource)} ${namespace ?? ''}`, () =>
      may(client, 'get', resource, namespace),
    );
  return async (sections) => {
    const allowed = await pLimit(PARALLEL_REQUESTS).map(
      sections,
      async (section) => (await mayGet({ resource: section.resource })) || mayGet(section),
    );
    return sections.filter((_, at) => allowed[at]);
  };
}

function rowOf(backup: Backup, sections: Section[]): BackupRow {
  const { name, cause, operator, savedAt, expiresAt, bytes, omitted } = backup;
  const contents = [...new Set(sections.map(({ resource }) => resource))].map((resource) => {
    const { apiVersion, kind, count } = resource;
    const namespaces = sections.flatMap(
      (section) => (section.resource === resource && section.namespace) || [],
    );
    return {
      apiVersion,
      kind,
      namespaces,
      count: namespaces.length === resource.namespaces.length ? count : undefined,
    };
  });
  return { name, cause, operator, savedAt, expiresAt, bytes, omitted, contents };
}
