// Writes one object by server-side apply, and gets past the cases in which plain apply refuses what OLM accepts.
import { isKept } from '../api/bundle-extension.ts';
import { Refusal } from '../api/refusal.ts';
import type { KubeClient } from '../kube/client.ts';
import { ApiError, hasStatus } from '../kube/errors.ts';
import { configMaps, crds, secrets, serviceAccounts } from '../meta/builtin.ts';
import type { KubeObject, Manifest } from '../meta/object.ts';
import { describe, isKind, type Resource } from '../meta/resource.ts';
import { isAddOnApi } from '../render/shippable.ts';
import { truncate } from '../text/prose.ts';
import type { Cluster } from './cluster.ts';
import { isStateful } from './managed-objects.ts';
import { fittedToServer } from './served-schema.ts';

/** No object has this version, so an apply that demands it can create one but never take one over. */
const ONLY_IF_ABSENT = '1';
const MISFIT = /failed to create typed patch object/;
const UNDECODABLE = /failed to convert new object|error decoding/;

export interface Write {
  resource: Resource<KubeObject>;
  object: Manifest;
  /** The write fails with a conflict unless the object is still at this version, or still absent. */
  live?: KubeObject;
  /** Called before the live object is deleted to get past an immutable field. */
  beforeReplacing?: (live: KubeObject) => Promise<void>;
  onWarning?: (text: string) => void;
}

export class Writer {
  readonly #cluster: Cluster;
  readonly #client: KubeClient;
  readonly #dryRun: boolean | 'whole';

  /** The client carries the identity that writes. A dry run gives only metadata, unless it is `whole`. */
  constructor(cluster: Cluster, client: KubeClient, dryRun: boolean | 'whole') {
    this.#cluster = cluster;
    this.#client = client;
    this.#dryRun = dryRun;
  }

  async apply(write: Write): Promise<KubeObject> {
    try {
      return await this.#applyOrReplace(write).catch(async (error: unknown) => {
        if (!(error instanceof ApiError && MISFIT.test(error.message))) throw error;
        const object = await fittedToServer(write.object, write.resource, this.#cluster);
        return this.#applyOrReplace({ ...write, object });
      });
    } catch (error) {
      throw explained(error, write.object);
    }
  }

  async patch(resource: Resource<KubeObject>, live: KubeObject, patch: object): Promise<KubeObject> {
    try {
      return await this.#client.patch(resource, live.metadata, patch, this.#options(resource));
    } catch (error) {
      throw explained(error, live);
    }
  }

  #options(resource: Resource<KubeObject>) {
    if (this.#dryRun === 'whole') return { dryRun: true };
    return { dryRun: this.#dryRun, metadataOnly: this.#dryRun || !isStateful(resource) };
  }

  async #applyOrReplace({ resource, object, live, beforeReplacing, onWarning }: Write): Promise<KubeObject> {
    const resourceVersion = live?.metadata.resourceVersion ?? ONLY_IF_ABSENT;
    try {
      const guarded = { ...object, metadata: { ...object.metadata, resourceVersion } };
      return await this.#client.apply(resource, guarded, { ...this.#options(resource), onWarning });
    } catch (error) {
      // What is valid when new but not as a change has touched an immutable field.
      if (
        !live ||
        !hasStatus(error, 422) ||
        isIrreplaceable(object) ||
        !(await this.#isValidWhenNew(resource, object))
      )
        throw error;
      if (this.#dryRun) return live;
      await beforeReplacing?.(live);
      await this.#client.delete(resource, live.metadata, { uid: live.metadata.uid });
      this.#cluster.objects.forget(live);
      return this.#applyOrReplace({ resource, object, onWarning });
    }
  }

  /** The server validates before it looks at storage, so "already exists" means valid. */
  #isValidWhenNew(resource: Resource<KubeObject>, object: Manifest): Promise<boolean> {
    return this.#client.create(resource, object, { dryRun: true }).then(
      () => true,
      (error: unknown) => hasStatus(error, 409),
    );
  }
}

/** Deleting it would lose data, or void an account's tokens. */
function isIrreplaceable(object: Manifest): boolean {
  return holdsData(object) || isAddOnApi(object.apiVersion) || isKind<KubeObject>(object, serviceAccounts);
}

export function holdsData(object: Manifest): boolean {
  return (
    isKept(object) || [crds, secrets, configMaps].some((resource) => isKind<KubeObject>(object, resource))
  );
}

/** Turns a rejection that would come again into a refusal. Any other error is worth a retry. */
function explained(error: unknown, object: KubeObject): unknown {
  if (!(error instanceof ApiError)) return error;
  const isPassing = error.details?.causes?.some(({ reason }) => reason === 'NamespaceTerminating');
  const willRecur =
    [400, 403, 413, 422].includes(error.status) ||
    MISFIT.test(error.message) ||
    UNDECODABLE.test(error.message) ||
    /too large/.test(error.message);
  if (isPassing || !willRecur) return error;
  const message = `The API server refuses ${describe(object)}: ${truncate(error.message, 1500)}`;
  return new Refusal('InstallComponentFailed', message, { cause: error });
}
