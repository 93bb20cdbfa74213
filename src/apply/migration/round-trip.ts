// Finds what a migration through a conversion webhook would lose, by converting objects there and back. Writes nothing.
import { prune, withDefaults } from '../../check/crd/prune.ts';
import type { Path, Schema } from '../../check/crd/schema.ts';
import { schemaOf } from '../../check/crd/versions.ts';
import type { KubeClient } from '../../kube/client.ts';
import type { Crd } from '../../meta/builtin.ts';
import type { KubeObject } from '../../meta/object.ts';
import type { Resource } from '../../meta/resource.ts';
import { resourceOf } from '../../state/stored-objects.ts';
import { lostInConversion, lostInRoundTrip, movedInConversion } from './losses.ts';
import { type Convert, converterOf } from './webhook.ts';

export interface ConversionLoss {
  /** In the version that the object starts from. */
  paths: Path[];
  /** Completes a sentence that starts with a lost field. */
  detail: string;
  /** Without a round trip: the fields that have moved, which a backup must contain even if they seem to be kept. */
  unconfirmed?: Path[];
}

type Version = Resource<KubeObject> & { name: string; schema: Schema };

export class RoundTrip {
  readonly #client: KubeClient;
  readonly #signal: AbortSignal;
  readonly #crd: Crd;
  readonly #from: Version;
  readonly #to: Version;
  readonly #returned = new WeakMap<KubeObject[], KubeObject[]>();
  #convert?: Convert;
  #isCallable = true;

  /** `crd` is whole, and serves both versions. */
  constructor(client: KubeClient, crd: Crd, { from, to }: { from: string; to: string }, signal: AbortSignal) {
    const versionOf = (name: string) => ({ ...resourceOf(crd, name), name, schema: schemaOf(crd, name) });
    this.#client = client;
    this.#signal = signal;
    this.#crd = crd;
    this.#from = versionOf(from);
    this.#to = versionOf(to);
  }

  /** `page` has the object and those that were listed with it, which are all converted in one call. */
  async lossOf(object: KubeObject, page = [object]): Promise<ConversionLoss> {
    const to = this.#to.name;
    if (this.#isCallable && !this.#returned.has(page)) await this.#thereAndBack(page);
    const returned = this.#returned.get(page)?.[page.indexOf(object)];
    if (returned)
      return { paths: lostInRoundTrip(object, returned), detail: `would be lost in the conversion to ${to}` };

    const converted = await this.#client.get(this.#to, object.metadata);
    return {
      paths: converted ? lostInConversion(object, converted) : [],
      unconfirmed: converted && movedInConversion(object, converted),
      detail: `is not found in the same place in ${to}, and Steward cannot call the webhook to convert it back`,
    };
  }

  async #thereAndBack(page: KubeObject[]): Promise<void> {
    try {
      const convert = (this.#convert ??= await converterOf(this.#crd, this.#client, this.#signal));
      // The API server prunes what a webhook gives, and fills in defaults when it reads that from storage.
      const into = async ({ apiVersion, schema }: Version, objects: KubeObject[]) =>
        (await convert(objects, apiVersion)).map(
          (object) => withDefaults(prune(object, schema).value, schema) as KubeObject,
        );
      this.#returned.set(page, await into(this.#from, await into(this.#to, page)));
    } catch {
      // The API server may still reach the webhook. If it does not, reading the converted object says why.
      this.#signal.throwIfAborted();
      this.#isCallable = false;
    }
  }
}
