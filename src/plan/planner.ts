// Turns a plan's references into the content that was approved.
import type { Context } from '../actions/context.ts';
import { Blocker } from '../api/blocker.ts';
import type { InstallPlan } from '../api/install-plan.ts';
import { componentLabel, GENERATED_BY_ANNOTATION, MANAGED } from '../api/labels.ts';
import type { PlannedBundle } from '../api/plan-intent.ts';
import type { Scope } from '../api/scope.ts';
import { type Subscription, subscriptions } from '../api/subscription.ts';
import { isVersion } from '../catalog/version.ts';
import { shortened } from '../meta/hash.ts';
import { keyOf } from '../meta/object.ts';
import { typeOf } from '../meta/resource.ts';
import { readBundle } from '../render/bundle.ts';
import { renderCsv } from '../render/csv.ts';
import { replacedBy } from '../state/lineage.ts';
import { overridesOf } from '../state/subscriptions.ts';
import type { Arrival } from './release.ts';

/** What a bundle is installed under. A preview supposes it, in place of what is stored. */
interface Premises {
  scope: Scope;
  subscription: Subscription | undefined;
}

export async function arrivalOf(
  planned: PlannedBundle,
  plan: InstallPlan,
  context: Context,
  supposed?: Premises,
): Promise<Arrival> {
  const scope = supposed?.scope ?? context.cluster.scopeOf(plan.metadata.namespace);
  const { name, catalog, channel, digest, replaces } = planned;
  const origin = { package: planned.package, channel, catalog, digest };
  const entry =
    context.catalogs.isVisible(catalog.namespace, scope.namespace) && context.catalogs.entry(origin, name);
  // The digest alone would also find the stored bundles of other namespaces.
  const isOffered =
    entry &&
    (await context.catalogs.digest(origin, name, (read) => context.bundles.remember(read))) === digest;
  const content = isOffered && (await context.bundles.content(origin, name));
  if (!entry || !content) {
    throw new Blocker(
      'InstallComponentFailed',
      `Catalog ${keyOf(catalog)} no longer offers the content of ${name} that this plan was made for. ` +
        'A new plan takes its place when the catalog offers something to install.',
    );
  }
  const subscription = supposed?.subscription ?? subscriptionFor(planned, scope.namespace, context);
  if (!subscription && planned.subscriptions.length > 0) throw subscriptionDeleted(planned);
  const bundle = readBundle(content.manifests);
  if (bundle.csv.metadata.name !== name) {
    const message = `The catalog's entry ${name} holds ClusterServiceVersion ${bundle.csv.metadata.name}. Give both one name.`;
    throw new Blocker('InvalidInstallStrategy', message);
  }
  return {
    csv: renderCsv(bundle, entry, scope, replaces),
    origin,
    content,
    bundle,
    scope,
    overrides: overridesOf(subscription),
    leaving: replacedBy(plan, context.cluster),
    acceptsDataLoss: isVersion(subscription?.spec.acceptDataLoss, entry.version),
  };
}

export function subscriptionDeleted({ name }: PlannedBundle): Blocker {
  return new Blocker('InstallComponentFailed', `The Subscription that asked for ${name} has been deleted.`);
}

export function subscriptionFor(
  planned: PlannedBundle,
  namespace: string,
  { cluster }: Context,
): Subscription | undefined {
  return cluster.subscriptions
    .inNamespace(namespace)
    .find(({ metadata, spec }) => spec.name === planned.package && !metadata.deletionTimestamp);
}

/** Keeps a dependency up to date. It is the user's from then on, and outlives its dependents. */
export function dependencySubscription(
  planned: PlannedBundle,
  { metadata: plan }: InstallPlan,
): Subscription {
  const { name, channel, catalog } = planned;
  const wanted = `${planned.package}-${channel}-${catalog.name}-${catalog.namespace}`;
  return {
    ...typeOf(subscriptions),
    metadata: {
      name: shortened(
        wanted
          .toLowerCase()
          .replace(/[^a-z0-9.-]+/g, '-')
          .replace(/[.-]*\.[.-]*/g, '.'),
        253,
      ),
      namespace: plan.namespace,
      labels: { ...MANAGED, ...componentLabel(planned.package, plan.namespace) },
      annotations: { [GENERATED_BY_ANNOTATION]: plan.name },
    },
    spec: {
      name: planned.package,
      channel,
      source: catalog.name,
      sourceNamespace: catalog.namespace,
      startingCSV: name,
      installPlanApproval: 'Automatic',
    },
  };
}
