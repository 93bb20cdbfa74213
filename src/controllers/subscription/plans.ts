// Keeps one InstallPlan for each group of operators that has somewhere to go.
import type { Context } from '../../actions/context.ts';
import { type InstallPlan, installPlans } from '../../api/install-plan.ts';
import { componentLabel, isHeld } from '../../api/labels.ts';
import { bundlesOf, encodeIntent, INTENT_ANNOTATION, type PlannedBundle } from '../../api/plan-intent.ts';
import { type Subscription, subscriptions } from '../../api/subscription.ts';
import { hashOf, sameJson } from '../../meta/hash.ts';
import type { StringMap } from '../../meta/object.ts';
import { typeOf } from '../../meta/resource.ts';
import type { ResolvedGroup, Selection } from '../../resolve/resolution.ts';
import { SourceError } from '../../sources/source.ts';
import type { Cluster } from '../../state/cluster.ts';
import { openPlans } from '../../state/lineage.ts';
import { referenceTo } from '../../state/owner-metadata.ts';
import { isReinstall, type Subscribed } from '../../state/subscriptions.ts';
import { listOf } from '../../text/prose.ts';
import { needsApproval } from './approval.ts';
import { deadPlans, inheritPlan } from './inherited-plans.ts';

/** How many plans that no Subscription refers to are kept in a namespace. */
const PLAN_HISTORY = 5;

/** Throws a SourceError if a bundle's manifests cannot be had. */
export async function planGroup(
  group: ResolvedGroup & { isAtRest: boolean },
  members: Subscribed[],
  namespace: string,
  context: Context,
): Promise<void> {
  const { cluster } = context;
  const selections = group.install.flat();
  const packages = [
    ...members.map(({ subscription }) => subscription.spec.name),
    ...selections.map(({ bundle }) => bundle.package),
  ];
  const open = openPlans(namespace, cluster).filter((plan) =>
    bundlesOf(plan).some(
      (bundle) =>
        packages.includes(bundle.package) ||
        bundle.subscriptions.some((name) => group.subscriptions.includes(name)),
    ),
  );
  if (open.some(({ spec, status }) => spec.approved && status?.phase !== 'Failed')) return;

  if (selections.length === 0) {
    for (const plan of open)
      if (group.isAtRest && remainderOf(plan, cluster).length > 0) await discard(plan, cluster);
    return;
  }
  const moving = members.filter(({ subscription }) =>
    selections.some((selection) => selection.subscriptions.includes(subscription.metadata.name)),
  );
  if (moving.some(({ subscription }) => subscription.spec.suspend)) return;

  const bundles = await intentOf(group, context);
  const owners = members.map(({ subscription }) => subscription);
  const asksApproval = needsApproval(
    owners,
    moving.map(({ subscription }) => subscription),
  );
  const isManual = asksApproval || owners.some(isHeld);
  const approval = isManual ? 'Manual' : 'Automatic';
  const hasWindow =
    !isManual && moving.some(({ subscription, csv }) => csv && subscription.spec.upgradeWindows?.length);
  // An approved plan that is held would begin whenever its hold ended.
  const ignoresWindow = (plan: InstallPlan) =>
    hasWindow && plan.spec.approved && remainderOf(plan, cluster).length === bundlesOf(plan).length;
  const current = open.find(
    (plan) =>
      plan.spec.approval === approval &&
      !ignoresWindow(plan) &&
      sameJson(essenceOf(remainderOf(plan, cluster)), essenceOf(bundles)),
  );
  for (const plan of open) if (plan !== current) await discard(plan, cluster);
  if (current || !(await areStillWanted(moving.filter(isReinstall), cluster))) return;

  const terms = { namespace, approval, approved: !isManual && !hasWindow };
  const draft = draftPlan(bundles, owners, terms, cluster);
  if (await inheritPlan(draft, { mayNarrow: asksApproval }, cluster)) return;
  const plan = await cluster.client.create(installPlans, draft);
  cluster.plans.record(plan);
  const names = listOf(plan.spec.clusterServiceVersionNames);
  const message = `InstallPlan ${plan.metadata.name} ${plan.spec.approved ? 'installs' : `awaits ${isManual ? 'approval' : 'its upgrade window'} to install`} ${names}.`;
  for (const { subscription } of moving)
    context.events.emit(subscription, 'Normal', 'InstallPlanCreated', message);
}

export async function prunePlans(namespace: string, isSettled: boolean, cluster: Cluster): Promise<void> {
  const referred = cluster.subscriptions
    .inNamespace(namespace)
    .map(({ status }) => status?.installPlanRef?.name);
  const past = cluster.plans
    .inNamespace(namespace)
    .filter(({ metadata, status }) => status?.phase === 'Complete' && !referred.includes(metadata.name))
    .sort((a, b) => (b.spec.generation ?? 0) - (a.spec.generation ?? 0));
  const dead = isSettled ? deadPlans(namespace, cluster) : [];
  for (const plan of [...past.slice(PLAN_HISTORY), ...dead]) await discard(plan, cluster);
}

function remainderOf(plan: InstallPlan, { csvs }: Cluster): PlannedBundle[] {
  return bundlesOf(plan).filter(({ name }) => !csvs.get({ namespace: plan.metadata.namespace, name }));
}

/** What an approval is given for. */
function essenceOf(bundles: PlannedBundle[]): string[] {
  return bundles
    .map(({ name, digest, catalog, replaces }) => hashOf([name, digest, catalog, replaces]))
    .sort();
}

export async function intentOf({ install }: ResolvedGroup, context: Context): Promise<PlannedBundle[]> {
  const planned: PlannedBundle[] = [];
  for (const batch of install) {
    const earlier = planned.map(({ name }) => name);
    for (const selection of batch) {
      const { bundle, catalog, channel, replaces, dependsOn } = selection;
      planned.push({
        name: bundle.name,
        package: bundle.package,
        channel,
        catalog: { name: catalog.name, namespace: catalog.namespace },
        digest: await digestOf(selection, context),
        replaces,
        subscriptions: selection.subscriptions,
        after: dependsOn.filter((name) => earlier.includes(name)),
      });
    }
  }
  return planned;
}

async function digestOf({ bundle, catalog }: Selection, { catalogs, bundles }: Context): Promise<string> {
  const digest = await catalogs.digest({ catalog, package: bundle.package }, bundle.name, (content) =>
    bundles.remember(content),
  );
  if (!digest) throw new SourceError(`${bundle.name} has just left catalog ${catalog.name}.`);
  return digest;
}

/** People uninstall by deleting the Subscription and then the CSV, and the two watches may report that out of order. */
async function areStillWanted(members: Subscribed[], { client }: Cluster): Promise<boolean> {
  const live = await Promise.all(
    members.map(({ subscription }) =>
      client.get(subscriptions, subscription.metadata, { metadataOnly: true }),
    ),
  );
  return live.every((found) => found && !found.metadata.deletionTimestamp);
}

export function draftPlan(
  bundles: PlannedBundle[],
  owners: Subscription[],
  { namespace, ...consent }: { namespace: string; approval: string; approved: boolean },
  cluster: Cluster,
): InstallPlan {
  const generations = [
    ...cluster.plans.inNamespace(namespace).map(({ spec }) => spec.generation ?? 0),
    ...cluster.subscriptions.inNamespace(namespace).map(({ status }) => status?.installPlanGeneration ?? 0),
  ];
  const generation = Math.max(0, ...generations) + 1;
  const ownerReferences = owners.map(referenceTo);
  const uids = ownerReferences.map(({ uid }) => uid);
  return {
    ...typeOf(installPlans),
    metadata: {
      // Named by its content, so that repeating this after a lost reply cannot make a second plan.
      name: `install-${hashOf([bundles, generation, ownerReferences], 8)}`,
      namespace,
      labels: Object.assign(
        {},
        ...bundles.map((bundle) => componentLabel(bundle.package, namespace)),
      ) as StringMap,
      annotations: { [INTENT_ANNOTATION]: encodeIntent(bundles, uids) },
      ownerReferences,
    },
    spec: {
      // The first is the one that kubectl shows, so it is what was asked for rather than a dependency.
      clusterServiceVersionNames: bundles.map(({ name }) => name).reverse(),
      ...consent,
      generation,
    },
  };
}

/** Fails if the plan has changed, as when it was approved a moment ago. */
async function discard(plan: InstallPlan, cluster: Cluster): Promise<void> {
  const { uid, resourceVersion } = plan.metadata;
  await cluster.client.delete(installPlans, plan.metadata, { uid, resourceVersion });
  cluster.plans.forget(plan);
}
