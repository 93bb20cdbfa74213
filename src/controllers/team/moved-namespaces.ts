// Closes a namespace that has left a team to that team's conversion webhook, in the two ways that the guard cannot.
import { asRefusal } from '../../api/refusal.ts';
import type { Cluster } from '../../install/cluster.ts';
import { withoutConverter } from '../../install/conversion.ts';
import { objectsOf } from '../../install/custom-resources.ts';
import { ownersOf } from '../../install/marks.ts';
import { isLasting, storedPages } from '../../install/migration/stored-objects.ts';
import { unifyStorage } from '../../install/migration/unify.ts';
import { admittedBy, guardOf, TAKING_EFFECT } from '../../install/policy/conversion-guard.ts';
import { converterOf, limitsOn } from '../../install/policy/converters.ts';
import { WorkQueue } from '../../kube/queue.ts';
import { type Crd, crds } from '../../meta/builtin.ts';
import { hashOf } from '../../meta/hash.ts';
import { type Manifest, parseKey } from '../../meta/object.ts';
import { isKind } from '../../meta/resource.ts';
import { guardedConverterOf } from '../../render/conversion-guard.ts';
import type { Context } from '../context.ts';

const WHILE_MIGRATING = { retryIn: 1000 };

export function movedNamespaceController(context: Context): WorkQueue {
  const { cluster, log } = context;
  const { objects, policies } = cluster;
  /** By CRD, a hash of what was last seen, and when to act on it. `due` is absent once that has been done. */
  const seen = new Map<string, { hash: string; due?: number }>();

  async function reconcile(name: string): Promise<{ retryIn: number } | void> {
    const crd = objects.get(crds, { name });
    const converter = converterOf(crd);
    const guard = crd && limitsOn(crd, cluster).length > 0 && guardOf(crd, converter, cluster);
    if (!crd || !converter || !guard) return void seen.delete(name);

    const unassigned = cluster.namespaces
      .list()
      .flatMap(({ metadata }) => (policies.isUnassigned(metadata.name, converter) ? metadata.name : []));
    const closedHomes = ownersOf(crd)
      .flatMap((owner) => parseKey(owner).namespace ?? [])
      .filter((home) => policies.isClosedTo(converter, home) && !unassigned.includes(home));
    const hash = hashOf([guard.metadata.uid, guard.metadata.generation, unassigned, closedHomes]);
    // The wait also lets an install that may convert for both teams take the job with no gap.
    if (seen.get(name)?.hash !== hash) seen.set(name, { hash, due: Date.now() + TAKING_EFFECT });
    const { due } = seen.get(name) ?? {};
    if (due === undefined) return;
    if (due > Date.now()) return { retryIn: due - Date.now() };

    const admitted = await admittedBy(guard, cluster);
    if (!admitted) return;
    if (closedHomes.some((home) => !admitted.includes(home))) {
      if (context.migrating.has(name)) return WHILE_MIGRATING;
      await endConversion(crd, context);
    } else await clearFieldManagers(crd, [...admitted, ...unassigned], cluster);
    seen.set(name, { hash });
  }

  const queue = new WorkQueue({ name: 'moved-namespace', concurrency: 2, log, reconcile });
  const revisitAll = () => {
    for (const crd of objects.list(crds) as Manifest[] as Crd[])
      if (converterOf(crd)) queue.add(crd.metadata.name);
  };
  objects.onChange((object) => {
    if (isKind(object, crds) && converterOf(object)) queue.add(object.metadata.name);
    else if (guardedConverterOf(object)) revisitAll();
  });
  policies.onChange(revisitAll);
  return queue;
}

/** The other team's operator would act on what the webhook tells it, and could write nothing past the guard. */
async function endConversion(crd: Crd, { cluster, migrating, log }: Context): Promise<void> {
  const { name } = crd.metadata;
  const converter = converterOf(crd);
  migrating.add(name);
  try {
    await unifyStorage(crd, cluster);
  } catch (error) {
    const { message } = isLasting(error) ? error : asRefusal(error);
    log.warn({ crd: name, cause: message }, 'objects stay in several versions when their conversion ends');
  } finally {
    migrating.delete(name);
  }

  const live = await cluster.client.get(crds, { name });
  if (!live || converterOf(live) !== converter) return;
  const others = ownersOf(live).filter((owner) => parseKey(owner).namespace !== converter);
  const { spec, annotations } = (await withoutConverter(live, others, cluster)) ?? {};
  const metadata = { resourceVersion: live.metadata.resourceVersion, annotations };
  cluster.objects.record(await cluster.client.patch(crds, { name }, { metadata, spec }));
  log.info(
    { crd: name, converter },
    "took a CRD's conversion from a team, since another team runs its operator",
  );
}

/**
 * Before admission, the API server converts an update to each version that the object's `managedFields` name. With none,
 * the webhook sees nothing of an update that the guard refuses.
 */
async function clearFieldManagers(crd: Crd, spared: string[], { client }: Cluster): Promise<void> {
  const resource = objectsOf(crd);
  // An empty list would leave them as they are.
  const patch = { metadata: { managedFields: [{}] } };
  let failure: unknown;
  for await (const page of storedPages(client, resource, { metadataOnly: true })) {
    for (const { metadata } of page) {
      if (!metadata.managedFields || spared.includes(metadata.namespace ?? '')) continue;
      // An object that is refused does not keep the rest open.
      await client
        .patch(resource, metadata, patch, { metadataOnly: true })
        .catch((error) => (failure ??= error));
    }
  }
  if (failure) throw failure;
}
