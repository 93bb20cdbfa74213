// Puts a write fence into a live CRD, and takes it out. `check/crd/fence.ts` says what a fence is.
import type { ConversionPath } from '../../check/crd/conversion-paths.ts';
import { FENCE_LABEL, PRECISIONS, withFence, withoutFence } from '../../check/crd/fence.ts';
import type { KubeClient } from '../../kube/client.ts';
import { hasStatus, retryOnConflict } from '../../kube/errors.ts';
import { type Crd, crds, servedVersions } from '../../meta/builtin.ts';
import { sameJson } from '../../meta/hash.ts';
import type { ObjectMeta } from '../../meta/object.ts';
import type { Cluster } from '../../state/cluster.ts';
import { isPermanentError, objectsOf } from '../../state/stored-objects.ts';
import { LiveCrd } from '../migration/live-crd.ts';
import { changeAndAwaitReload } from '../migration/storage-version.ts';

/**
 * A fence takes the schemas over from whoever wrote them last. Under Steward's own name that would hide an admin's
 * edit, and a repair would then replace the CRD without a check.
 */
const FIELD_MANAGER = 'steward-fence';

interface RaisedFence {
  /** The metadata of the fenced CRD. */
  metadata: ObjectMeta;
  /** The API server was seen to serve the fence, and to finish the writes that began before it. */
  isConfirmed: boolean;
}

/** The lock that is held from before a fence is raised until it is lifted. */
export function fenceLock(crd: string): string {
  return `fence ${crd}`;
}

/** Returns nothing if no write could do harm. Throws CrdChanged if the CRD has changed since it was checked. */
export async function raiseFence(
  live: Crd,
  conversions: () => ConversionPath[],
  cluster: Cluster,
): Promise<RaisedFence | undefined> {
  const { client } = cluster;
  const exact = withFence(live, conversions(), 'values');
  if (!exact || servedVersions(live).length === 0) return undefined;
  const current = new LiveCrd(client, live);
  await current.refresh();
  // A crash left an identical fence in place, so writing it again would cause no change to confirm.
  if (sameJson(current.current.spec, exact.spec)) return { metadata: live.metadata, isConfirmed: false };

  let metadata: ObjectMeta | undefined;
  let hasBegun = false;
  const raise = async () => {
    hasBegun = true;
    for (const precision of PRECISIONS) {
      const fenced = precision === 'values' ? exact : withFence(live, conversions(), precision);
      const body = {
        metadata: {
          resourceVersion: current.current.metadata.resourceVersion,
          labels: { [FENCE_LABEL]: 'true' },
        },
        spec: { versions: fenced?.spec.versions },
      };
      try {
        ({ metadata } = await client.patch(crds, live.metadata, body, { fieldManager: FIELD_MANAGER }));
        return;
      } catch (error) {
        if (precision === 'objects' || !isRejected(error)) throw error;
      }
    }
  };
  const isConfirmed = await changeAndAwaitReload(client, objectsOf(live), raise).catch(
    async (error: unknown) => {
      if (hasBegun || !isPermanentError(error)) throw error;
      // Objects that cannot be listed cannot be watched either.
      await raise();
      return false;
    },
  );
  return metadata && { metadata, isConfirmed };
}

/** Safe to repeat. Once the schemas have been replaced, only the label is left to remove. */
export function liftFence(name: string, client: KubeClient): Promise<void> {
  return retryOnConflict(async () => {
    const crd = await client.get(crds, { name });
    if (crd?.metadata.labels?.[FENCE_LABEL] === undefined) return;
    const { versions } = withoutFence(crd).spec;
    const body = {
      metadata: { resourceVersion: crd.metadata.resourceVersion, labels: { [FENCE_LABEL]: null } },
      spec: sameJson(versions, crd.spec.versions) ? undefined : { versions },
    };
    await client.patch(crds, { name }, body, { fieldManager: FIELD_MANAGER });
  }, 404);
}

/** Whether the API server finds the schema invalid or too large. An admission policy's denial names no field. */
export function isRejected(error: unknown): error is Error {
  if (hasStatus(error, 413, 500)) return /too large|larger than/.test(error.message);
  return (
    hasStatus(error, 422) && (error.details?.causes ?? []).some(({ field }) => field?.startsWith('spec.'))
  );
}
