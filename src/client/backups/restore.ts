// Restores a backup with the user's own permissions, in an order that keeps a running operator from getting there first.
import type { Entry } from '../../apply/backup/format.ts';
import { ApiError } from '../../kube/errors.ts';
import { crds, namespaces } from '../../meta/builtin.ts';
import type { KubeObject, OwnerReference } from '../../meta/object.ts';
import { identityOf, isKind, type Resource } from '../../meta/resource.ts';
import type { Access } from '../access.ts';
import { ownerLinker } from './owners.ts';
import type { OpenBackup } from './read.ts';
import { ObjectRestorer, type RestoreOptions, type Result } from './restore-object.ts';

export interface Restored extends Result {
  kind: string;
  name: string;
  namespace?: string;
}

/** A CRD comes before its objects. An owned object comes before its owner, whose operator would otherwise make a new one. */
function stageOf({ object }: Entry): number {
  if ([crds, namespaces].some((resource) => isKind<KubeObject>(object, resource))) return 0;
  if (object.apiVersion === 'v1') return 1;
  return object.metadata.ownerReferences?.length ? 2 : 3;
}

/** Safe to repeat. An object that cannot be restored does not stop the others. */
export async function restoreBackup(
  access: Access,
  backup: OpenBackup,
  options: RestoreOptions,
): Promise<Restored[]> {
  const restorer = new ObjectRestorer(access, options);
  const results: Restored[] = [];
  const owned: [Restored, Resource, OwnerReference[]][] = [];
  const uids = new Map<string, string | undefined>();
  for (const stage of [0, 1, 2, 3]) {
    for await (const entry of backup.entries()) {
      if (stageOf(entry) !== stage) continue;
      const { object } = entry;
      const { name, namespace, uid, ownerReferences = [] } = object.metadata;
      const resource = backup.resourceOf(object);
      if (!uids.has(identityOf(object))) uids.set(identityOf(object), uid);
      const result: Result =
        uids.get(identityOf(object)) === uid
          ? await restorer.restore(entry, resource).catch(asResult)
          : { result: 'Skipped', detail: 'The backup also holds an earlier object of this name.' };
      const restored = { kind: object.kind, name, namespace, ...result };
      results.push(restored);
      if (ownerReferences.length > 0 && result.result !== 'Failed' && result.result !== 'Skipped')
        owned.push([restored, resource, ownerReferences]);
    }
  }

  // Owners are linked last, once they all exist.
  const linkOwners = ownerLinker(access.client);
  for (const [restored, resource, saved] of options.dryRun ? [] : owned) {
    try {
      const live = await access.client.get(resource, restored, { metadataOnly: true });
      if (!live || live.metadata.deletionTimestamp)
        Object.assign(restored, {
          result: 'Failed',
          detail: 'It was deleted during the restore. Restore again.',
        });
      // An object that was there already, with no owner, may have been left so on purpose.
      else if (restored.result === 'Created' || live.metadata.ownerReferences?.length)
        await linkOwners(resource, live, saved);
    } catch (error) {
      const detail = `Its owner references could not be set: ${asResult(error).detail}`;
      Object.assign(restored, { result: 'Incomplete', detail });
    }
  }
  return results;
}

function asResult(error: unknown): Result {
  if (!(error instanceof ApiError) || error.status === 401) throw error;
  return { result: 'Failed', detail: error.message };
}
