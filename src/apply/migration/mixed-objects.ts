// With conversion off, a write stores an object in the storage version whichever version's fields it has. Before
// conversion starts again, each object is stored in the version that its fields belong to, or they would be pruned.
import { createHash } from 'node:crypto';
import { Blocker } from '../../api/blocker.ts';
import { hasMixedObjects } from '../../check/crd/conversion.ts';
import { ObjectValidator } from '../../check/crd/object-validator.ts';
import { schemaOf, storageVersion, storedVersions } from '../../check/crd/versions.ts';
import type { KubeClient } from '../../kube/client.ts';
import { type Crd, servedVersions } from '../../meta/builtin.ts';
import { keyOf, type KubeObject } from '../../meta/object.ts';
import { resourceOf, storedPages } from '../../state/stored-objects.ts';
import { printable, truncate } from '../../text/prose.ts';
import { CrdChanged, LiveCrd } from './live-crd.ts';
import { Rewriter } from './rewriter.ts';
import { storeIn } from './storage-version.ts';

/** `1:` and a hash of the resourceVersions of the objects that were stored in another version than the served one. */
const RESTORED_ANNOTATION = 'operator-steward.io/restored-versions';

/** If an object had to be stored again, throws CrdChanged. The next call then finds out whether one was written since. */
export async function restoreStoredVersions(
  live: Crd,
  successor: Crd,
  { client, signal }: { client: KubeClient; signal: AbortSignal },
): Promise<void> {
  if (!hasMixedObjects(live, successor)) return;
  const through = servedVersions(live)[0] ?? storageVersion(live);
  const others = storedVersions(live).filter((name) => name !== through);
  const objectsFitting = objectsByVersion(client, live, successor, through);

  const found = [];
  for (const version of others) found.push(await hashOfObjects(objectsFitting(version)));
  const isRestored =
    found.join('') === '' || live.metadata.annotations?.[RESTORED_ANNOTATION] === `1:${found.join()}`;
  if (isRestored && storageVersion(live) === through) return;

  const crd = new LiveCrd(client, live);
  const hashes = [];
  for (const to of [...others, through]) {
    await storeIn({ client, crd, to, through, signal });
    await rewriteAll(objectsFitting(to), new Rewriter(client, live, through, []), live, to);
    if (to !== through) hashes.push(await hashOfObjects(objectsFitting(to)));
  }
  await crd.annotate(RESTORED_ANNOTATION, `1:${hashes.join()}`);
  throw new CrdChanged(live);
}

/** Lists the objects whose fields belong to a version. One that fits several equally well is left as it is stored. */
function objectsByVersion(client: KubeClient, live: Crd, successor: Crd, through: string) {
  const validator = new ObjectValidator();
  const conversions = storedVersions(live).map((from) => ({
    from,
    origin: schemaOf(live, from),
    stages: [{ version: from, schema: schemaOf(successor, from), validates: true }],
  }));
  return async function* (version: string): AsyncIterable<KubeObject> {
    for await (const page of storedPages(client, resourceOf(live, through))) {
      for (const object of page) {
        const [best, tied] = await validator.bestFits(object, conversions);
        if (best?.conversion.from === version && !tied) yield object;
      }
    }
  };
}

/** Empty if there are no objects. */
async function hashOfObjects(objects: AsyncIterable<KubeObject>): Promise<string> {
  const hash = createHash('sha256');
  let isEmpty = true;
  for await (const { metadata } of objects) {
    hash.update(`${metadata.uid} ${metadata.resourceVersion}\n`);
    isEmpty = false;
  }
  return isEmpty ? '' : hash.digest('hex').slice(0, 16);
}

/** `version` must be the storage version. */
async function rewriteAll(
  objects: AsyncIterable<KubeObject>,
  rewriter: Rewriter,
  live: Crd,
  version: string,
): Promise<void> {
  for await (const object of objects) {
    const { refused } = await rewriter.rewrite(object);
    if (!refused) continue;
    const message =
      `CRD ${live.metadata.name} cannot convert its objects again, because the API server refuses to store ` +
      `${keyOf(object.metadata)} as ${version}: ${truncate(refused.message, 400)}. Fix what refuses it, or delete the object.`;
    throw new Blocker('InstallComponentFailed', printable(message));
  }
}
