// Keeps a team's conversion webhook from seeing writes in a namespace that has left the team. The admission policy is not
// enough for that, so this either switches conversion off, or clears the field managers that would cause a conversion.
import type { Context } from '../../actions/context.ts';
import { ADMISSION_POLICY_DELAY_MS, admittedBy, guardOf } from '../../apply/crd/conversion-guard.ts';
import { withoutConverter } from '../../apply/crd/conversion.ts';
import { converterOf, limitsOn } from '../../apply/crd/converters.ts';
import { clearFieldManagers } from '../../apply/crd/field-managers.ts';
import { unifyStorage } from '../../apply/migration/unify.ts';
import type { WorkQueue } from '../../kube/queue.ts';
import { type Crd, crds } from '../../meta/builtin.ts';
import { hashOf } from '../../meta/hash.ts';
import { type KubeObject, type Manifest, parseKey } from '../../meta/object.ts';
import { isKind } from '../../meta/resource.ts';
import { guardedConverterOf } from '../../render/conversion-guard.ts';
import type { Cluster } from '../../state/cluster.ts';
import { ownersOf } from '../../state/owner-metadata.ts';
import { createController, type Result } from '../controller.ts';

const SOON = { retryIn: 5000 };
/** How long the end of conversion waits for a webhook that is down, so that the objects can first be stored in one version. */
const AWAITING_WEBHOOK = 5 * 60_000;

export function movedNamespaceController(context: Context): WorkQueue {
  const { cluster } = context;
  const { objects, policies } = cluster;
  /** By CRD, a hash of what was last seen, and when to act on it. `due` is absent once that has been done. */
  const seen = new Map<string, { hash: string; due?: number }>();

  async function reconcile(name: string): Promise<Result | void> {
    const crd = objects.get(crds, { name });
    const converter = converterOf(crd);
    const guard = crd && limitsOn(crd, cluster).length > 0 && guardOf(crd, converter, cluster);
    if (!crd || !converter || !guard) return void seen.delete(name);

    const isShared = isSharedWithAnotherTeam(crd, cluster);
    if (!isShared && crd.spec.versions.length === 1) return void seen.delete(name);

    // A namespace that has lapsed is outside the guard already, so the guard does not change when another team gets it.
    const lapsed = namespaceNames(cluster)
      .filter((other) => policies.lapsedIn(other).length > 0)
      .map((other) => [other, policies.isAnotherTeams(other, converter)]);
    const hash = hashOf([guard.metadata.uid, isShared || [guard.metadata.generation, lapsed]]);
    // The wait also lets an install that may convert for both teams take over conversion with no gap.
    if (seen.get(name)?.hash !== hash) seen.set(name, { hash, due: Date.now() + ADMISSION_POLICY_DELAY_MS });
    const { due } = seen.get(name) ?? {};
    if (due === undefined) return;
    if (due > Date.now()) return { retryIn: due - Date.now() };

    const retry = await (isShared
      ? endConversion(crd, due + AWAITING_WEBHOOK, context)
      : closeObjects(crd, guard, context));
    if (retry) return retry;
    seen.set(name, { hash });
  }

  const queue = createController(context, { name: 'moved-namespace', concurrency: 2, reconcile });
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

function isSharedWithAnotherTeam(crd: Crd, { policies }: Cluster): boolean {
  return ownersOf(crd).some((owner) =>
    policies.isAnotherTeams(parseKey(owner).namespace ?? '', converterOf(crd) ?? ''),
  );
}

/** Ends conversion, since the other team's operator would trust this team's webhook, and the guard would reject its writes. */
async function endConversion(crd: Crd, deadline: number, context: Context): Promise<Result | void> {
  const { cluster, migrating, events, log } = context;
  const { name } = crd.metadata;
  const converter = converterOf(crd);
  if (migrating.has(name)) return SOON;
  migrating.add(name);
  const failure = await unifyStorage(crd, cluster).finally(() => migrating.delete(name));
  const wouldLoseData = failure?.reason === 'CRDUpgradeUnsafe';
  if (failure && !wouldLoseData && Date.now() < deadline) {
    log.warn(
      { crd: name, cause: failure.message },
      'waiting to store objects in one version before their conversion ends',
    );
    return SOON;
  }

  // A migration can take long enough for the label to be put back.
  const live = await cluster.client.get(crds, { name });
  if (!live || converterOf(live) !== converter || !isSharedWithAnotherTeam(live, cluster)) return SOON;
  const users = ownersOf(live);
  const others = users.filter((owner) => parseKey(owner).namespace !== converter);
  const { spec, annotations } = (await withoutConverter(live, users, cluster, others)) ?? {};
  const metadata = { resourceVersion: live.metadata.resourceVersion, annotations };
  const ended = await cluster.client.patch(crds, { name }, { metadata, spec });
  if (converterOf(ended)) return;

  const message =
    `CRD ${name} serves only its storage version, since the webhook in namespace ${converter} may not convert another team's objects. ` +
    'Run the operator in a namespace of the platform team too, or let one TeamPolicy get and update them cluster-wide.' +
    (failure ? ` Meanwhile its objects stay in several versions. ${failure.message}` : '');
  for (const csv of users.flatMap((owner) => cluster.csvs.get(parseKey(owner)) ?? []))
    events.emit(csv, 'Warning', 'ConversionEnded', message);
}

async function closeObjects(
  crd: Crd,
  guard: KubeObject,
  { cluster, events }: Context,
): Promise<Result | void> {
  const { policies } = cluster;
  const converter = converterOf(crd) ?? '';
  const admitted = await admittedBy(guard, cluster);
  if (!admitted) return SOON;
  // A namespace with a mistyped label is spared, since clearing managedFields cannot be undone.
  const closed = namespaceNames(cluster).filter(
    (name) =>
      !admitted.includes(name) && (!policies.isGoverned(name) || policies.isAnotherTeams(name, converter)),
  );
  const message = `Its managedFields are cleared, since they would pass refused updates to another team's conversion webhook, in namespace ${converter}.`;
  await clearFieldManagers(crd, new Set(closed), cluster.client, (object) =>
    events.emit(object, 'Warning', 'FieldManagersCleared', message),
  );
}

function namespaceNames({ namespaces }: Cluster): string[] {
  return namespaces.list().map(({ metadata }) => metadata.name);
}
