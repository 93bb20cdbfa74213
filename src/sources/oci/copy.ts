// Copies an image byte for byte. What the destination has is not sent again, so a repeated copy resumes.
import { SourceError } from '../source.ts';
import { requireManifest } from './image.ts';
import { MAX_INDEX_DEPTH } from './limits.ts';
import {
  manifestFrom,
  OCI_INDEX,
  referrersTag,
  type Repository,
  type WritableRepository,
} from './manifest.ts';
import { signatureReferrers, signatureTag } from './signatures.ts';

export class Copier {
  /** The total size of the blobs that had to be sent. */
  bytesSent = 0;
  readonly #from: Repository;
  readonly #to: WritableRepository;
  /** Indexes that list one member many times would otherwise multiply the work at each level. */
  readonly #copied = new Set<string>();

  constructor(from: Repository, to: WritableRepository) {
    this.#from = from;
    this.#to = to;
  }

  /** Copies every platform. The tag is set last, so it never names half an image. */
  async image(digest: string, tag?: string, depth = 0): Promise<void> {
    if (!tag && this.#copied.has(digest)) return;
    if (depth > MAX_INDEX_DEPTH)
      throw new SourceError(
        `${this.#from.name} nests indexes more than ${MAX_INDEX_DEPTH} deep. Push it again.`,
      );
    const manifest = await requireManifest(this.#from, digest);
    for (const member of manifest.manifests ?? []) await this.image(member.digest, undefined, depth + 1);
    for (const blob of [manifest.config, ...(manifest.layers ?? [])]) {
      // A layer with URLs of its own, as Windows has, is not in the registry.
      if (!blob || blob.urls || (await this.#to.hasBlob(blob))) continue;
      await this.#to.putBlob(blob, () => this.#from.blob(blob));
      this.bytesSent += blob.size;
    }
    await this.#to.putManifest(manifest, tag);
    this.#copied.add(digest);
  }

  async signatures(digest: string): Promise<void> {
    const tagged = await this.#from.resolve(signatureTag(digest));
    if (tagged) await this.image(tagged, signatureTag(digest));

    const referrers = await signatureReferrers(this.#from, digest);
    if (referrers.length === 0) return;
    for (const referrer of referrers) await this.image(referrer.digest);
    // A registry with the referrers API has listed them by itself.
    const listed = await this.#to.referrers(digest);
    const unlisted = referrers.filter(
      (referrer) => !listed.some((other) => other.digest === referrer.digest),
    );
    if (unlisted.length === 0) return;
    const index = manifestFrom({ mediaType: OCI_INDEX, manifests: [...listed, ...unlisted] });
    await this.#to.putManifest(index, referrersTag(digest));
  }
}
