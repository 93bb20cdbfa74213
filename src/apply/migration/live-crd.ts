// The CRD under migration. Every write to it is refused if someone else has changed its spec.
import type { KubeClient } from '../../kube/client.ts';
import { retryOnConflict } from '../../kube/errors.ts';
import { type Crd, crds } from '../../meta/builtin.ts';
import { type Checkpoint, CHECKPOINT_ANNOTATION, encodeCheckpoint } from './checkpoint.ts';

/** The result of the check is out of date. Check the CRD again, and migrate again if that is still needed. */
export class CrdChanged extends Error {
  override readonly name = 'CrdChanged';

  constructor(crd: Crd) {
    super(
      `CRD ${crd.metadata.name} or its objects changed during the migration, so it must be checked again`,
    );
  }
}

export class LiveCrd {
  readonly #client: KubeClient;
  #crd: Crd;

  constructor(client: KubeClient, crd: Crd) {
    this.#client = client;
    this.#crd = crd;
  }

  get current(): Crd {
    return this.#crd;
  }

  /** The generation counts changes to the spec, so it also tells of one that was undone. */
  async refresh(): Promise<void> {
    const { uid, generation } = this.#crd.metadata;
    const found = await this.#client.get(crds, this.#crd.metadata);
    if (!found || found.metadata.uid !== uid || found.metadata.generation !== generation) {
      throw new CrdChanged(this.#crd);
    }
    this.#crd = found;
  }

  setVersions(versions: Crd['spec']['versions']): Promise<void> {
    return this.#patch({}, { spec: { versions } });
  }

  setStoredVersions(storedVersions: string[]): Promise<void> {
    return this.#patch({}, { status: { storedVersions } }, 'status');
  }

  async setCheckpoint(checkpoint: Checkpoint | undefined): Promise<void> {
    if (!checkpoint && !this.#crd.metadata.annotations?.[CHECKPOINT_ANNOTATION]) return;
    const text = checkpoint ? encodeCheckpoint(this.#crd, checkpoint) : null;
    await this.annotate(CHECKPOINT_ANNOTATION, text);
  }

  annotate(key: string, text: string | null): Promise<void> {
    return this.#patch({ annotations: { [key]: text } }, {});
  }

  #patch(metadata: object, rest: object, subresource?: string): Promise<void> {
    return retryOnConflict(async (isRetry) => {
      if (isRetry) await this.refresh();
      const { name, resourceVersion } = this.#crd.metadata;
      const body = { ...rest, metadata: { ...metadata, resourceVersion } };
      this.#crd = await this.#client.patch(crds, { name }, body, { subresource });
    }, 404);
  }
}
