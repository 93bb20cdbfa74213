// Has the API server store one object again. No field is sent, so none can be overwritten or rounded.
import { hasDefaults } from '../../check/crd/schema-changes.ts';
import { hasStatusSubresource, schemaOf } from '../../check/crd/versions.ts';
import type { KubeClient } from '../../kube/client.ts';
import { ApiError, hasStatus, retryOnConflict } from '../../kube/errors.ts';
import type { Crd } from '../../meta/builtin.ts';
import type { KubeObject, ObjectMeta } from '../../meta/object.ts';
import type { Resource } from '../../meta/resource.ts';
import { resourceOf } from '../../state/stored-objects.ts';
import { relabelled } from './managers.ts';

export interface Outcome {
  /** Why the object is still stored as it was. */
  refused?: ApiError;
  /** Why its `managedFields` still name a dropped version. */
  stale?: ApiError;
}

export class Rewriter {
  readonly resource: Resource<KubeObject>;
  readonly #client: KubeClient;
  readonly #dropped: string[];
  readonly #hasStatus: boolean;
  readonly #hasDefaults: boolean;

  constructor(client: KubeClient, crd: Crd, version: string, dropped: string[]) {
    this.resource = resourceOf(crd, version);
    this.#client = client;
    this.#dropped = dropped;
    this.#hasStatus = hasStatusSubresource(crd, version);
    this.#hasDefaults = hasDefaults(schemaOf(crd, version));
  }

  /** Stores the object in the storage version, and relabels its managers. */
  async rewrite({ metadata }: KubeObject): Promise<Outcome> {
    // Relabelling stores the object too, but a default that it filled in would raise the generation.
    const needsCare = this.#hasStatus && this.#hasDefaults;
    if (!needsCare && this.#managersFor(metadata)) {
      const { stale, isWritten } = await this.#relabel(metadata);
      if (isWritten) return {};
      const stored = await this.#touch(metadata);
      return stored instanceof ApiError ? { refused: stored } : { stale };
    }
    const stored = await this.#touch(metadata);
    if (stored instanceof ApiError) return { refused: stored };
    return stored ? this.relabel(stored) : {};
  }

  async relabel({ metadata }: KubeObject): Promise<Outcome> {
    return { stale: (await this.#relabel(metadata)).stale };
  }

  /** A write to the status cannot alter the spec, and most admission webhooks never see it. */
  async #touch(metadata: ObjectMeta): Promise<KubeObject | ApiError | undefined> {
    if (!this.#hasStatus) return this.#patch(metadata, {});
    const result = await this.#patch(metadata, {}, 'status');
    return result instanceof ApiError ? this.#patch(metadata, {}) : result;
  }

  #relabel(listed: ObjectMeta): Promise<{ stale?: ApiError; isWritten?: boolean }> {
    const read = async () =>
      (await this.#client.get(this.resource, listed, { metadataOnly: true }))?.metadata;
    return retryOnConflict(async (isRetry) => {
      const metadata = isRetry ? await read() : listed;
      const managedFields = metadata && this.#managersFor(metadata);
      if (!metadata || !managedFields) return {};
      const { resourceVersion } = metadata;
      const result = await this.#patch(metadata, { metadata: { resourceVersion, managedFields } });
      if (result instanceof ApiError && result.status === 409) throw result;
      return result instanceof ApiError ? { stale: result } : { isWritten: true };
    }).catch((error: unknown) => (hasStatus(error, 409) ? { stale: error } : Promise.reject(error)));
  }

  #managersFor({ managedFields }: ObjectMeta) {
    return relabelled(managedFields, this.#dropped, this.resource.apiVersion);
  }

  /** Returns the object, or an error that concerns that object alone, or nothing if it is gone. */
  async #patch(
    name: ObjectMeta,
    body: object,
    subresource?: string,
  ): Promise<KubeObject | ApiError | undefined> {
    // A deprecated version would warn once for each object.
    const options = { subresource, metadataOnly: true, onWarning: () => {} };
    try {
      return await this.#client.patch(this.resource, name, body, options);
    } catch (error) {
      // A missing namespace or route is a 404 too, and leaves the object where it was.
      if (hasStatus(error, 404) && error.details?.kind === this.resource.plural) return undefined;
      if (hasStatus(error, 400, 403, 404, 409, 413, 422)) return error;
      if (error instanceof ApiError && /admission webhook|failed calling webhook/.test(error.message))
        return error;
      throw error;
    }
  }
}
