// Finds what a migration through a conversion webhook would lose, by converting objects there and back. Writes nothing.
import { prune, withDefaults } from '../../check/crd/prune.ts';
import type { Path } from '../../check/crd/schema.ts';
import { schemaOf } from '../../check/crd/versions.ts';
import type { KubeClient } from '../../kube/client.ts';
import type { Crd } from '../../meta/builtin.ts';
import type { KubeObject } from '../../meta/object.ts';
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

/** `page` has the object and those that were listed with it, which are all converted in one call. */
export type RoundTrip = (object: KubeObject, page?: KubeObject[]) => Promise<ConversionLoss>;

/** `crd` is whole, and serves both versions. */
export function roundTrip(
  client: KubeClient,
  crd: Crd,
  { from, to }: { from: string; to: string },
  signal: AbortSignal,
): RoundTrip {
  const versionOf = (name: string) => ({ ...resourceOf(crd, name), schema: schemaOf(crd, name) });
  const [source, target] = [versionOf(from), versionOf(to)];
  const returnedPages = new WeakMap<KubeObject[], KubeObject[]>();
  let convert: Convert | undefined;
  let isCallable = true;

  async function into({ apiVersion, schema }: typeof target, objects: KubeObject[]): Promise<KubeObject[]> {
    convert ??= await converterOf(crd, client, signal);
    const converted = await convert(objects, apiVersion);
    // The API server prunes what a webhook gives, and fills in defaults when it reads that from storage.
    return converted.map((object) => withDefaults(prune(object, schema).value, schema) as KubeObject);
  }

  return async (object, page = [object]) => {
    try {
      if (isCallable && !returnedPages.has(page))
        returnedPages.set(page, await into(source, await into(target, page)));
    } catch {
      // The API server may still reach the webhook. If it does not, reading the converted object says why.
      signal.throwIfAborted();
      isCallable = false;
    }
    const returned = returnedPages.get(page)?.[page.indexOf(object)];
    if (returned)
      return { paths: lostInRoundTrip(object, returned), detail: `would be lost in the conversion to ${to}` };
    const converted = await client.get(target, object.metadata);
    return {
      paths: converted ? lostInConversion(object, converted) : [],
      unconfirmed: converted && movedInConversion(object, converted),
      detail: `is not found in the same place in ${to}, and Steward cannot call the webhook to convert it back`,
    };
  };
}
