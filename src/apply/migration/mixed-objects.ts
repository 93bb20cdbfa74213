// With conversion off, a write stores an object in the storage version whichever version's fields it has. Before
// conversion starts again, each object is stored in the version that its fields belong to, or they would be pruned.
import { createHash } from 'node:crypto';
import { Blocker } from '../../api/blocker.ts';
import type { ConversionPath } from '../../check/crd/conversion-paths.ts';
import { hasMixedObjects } from '../../check/crd/conversion.ts';
import { ObjectValidator } from '../../check/crd/object-validator.ts';
import { schemaOf, storageVersion, storedVersions } from '../../check/crd/versions.ts';
import type { KubeClient } from '../../kube/client.ts';
import { type Crd, servedVersions } from '../../meta/builtin.ts';
import { keyOf, type KubeObject } from '../../meta/object.ts';
import { resourceOf, storedPages } from '../../state/stored-objects.ts';
import { printable } from '../../text/printable.ts';
import { truncate } from '../../text/prose.ts';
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
  const objects = new MixedObjects(client, live, successor, through);

  const found = [];
  for (const version of others) found.push(await objects.hashOf(version));
  const isRestored =
    found.join('') === '' || live.metadata.annotations?.[RESTORED_ANNOTATION] === `1:${found.join()}`;
  if (isRestored && storageVersion(live) === through) return;

  const crd = new LiveCrd(client, live);
  const hashes = [];
  for (const to of [...others, through]) {
    await storeIn({ client, crd, to, through, signal });
    await objects.rewrite(to);
    if (to !== through) hashes.push(await objects.hashOf(to));
  }
  await crd.annotate(RESTORED_ANNOTATION, `1:${hashes.join()}`);
  throw new CrdChanged(live);
}

class MixedObjects {
  readonly #client: KubeClient;
  readonly #live: Crd;
  readonly #through: string;
  readonly #conversions: ConversionPath[];
  readonly #validator = new ObjectValidator();

  constructor(client: KubeClient, live: Crd, successor: Crd, through: string) {
    this.#client = client;
    this.#live = live;
    this.#through = through;
    this.#conversions = storedVersions(live).map((from) => ({
      from,
      origin: schemaOf(live, from),
      stages: [{ version: from, schema: schemaOf(successor, from), validates: true }],
    }));
  }

  /** Empty if no object has the version's fields. */
  async hashOf(version: string): Promise<string> {
    const hash = createHash('sha256');
    let isEmpty = true;
    for await (const { metadata } of this.#objectsOf(version)) {
      hash.update(`${metadata.uid} ${metadata.resourceVersion}\n`);
      isEmpty = false;
    }
    return isEmpty ? '' : hash.digest('hex').slice(0, 16);
  }

  /** The version must be the storage version. */
  async rewrite(version: string): Promise<void> {
    const rewriter = new Rewriter(this.#client, this.#live, this.#through, []);
    for await (const object of this.#objectsOf(version)) {
      const { refused } = await rewriter.rewrite(object);
      if (!refused) continue;
      const message =
        `CRD ${this.#live.metadata.name} cannot convert its objects again, because the API server refuses to store ` +
        `${keyOf(object.metadata)} as ${version}: ${truncate(refused.message, 400)}. Fix what refuses it, or delete the object.`;
      throw new Blocker('InstallComponentFailed', printable(message));
    }
  }

  /** An object that fits several versions equally well is left as it is stored. */
  async *#objectsOf(version: string): AsyncGenerator<KubeObject> {
    for await (const page of storedPages(this.#client, resourceOf(this.#live, this.#through))) {
      for (const object of page) {
        const [best, tied] = await this.#validator.bestFits(object, this.#conversions);
        if (best?.conversion.from === version && !tied) yield object;
      }
    }
  }
}
