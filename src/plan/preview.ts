// Takes a Subscription that is only supposed through the controllers' own steps, as far as the first write.
import { randomUUID } from 'node:crypto';
import type { Context } from '../actions/context.ts';
import { Blocker } from '../api/blocker.ts';
import type { Change, InstallPlan } from '../api/install-plan.ts';
import type { OperatorGroup } from '../api/operator-group.ts';
import type { PlannedBundle } from '../api/plan-intent.ts';
import type { Scope } from '../api/scope.ts';
import type { Subscription } from '../api/subscription.ts';
import { Bundles } from '../apply/bundles/bundles.ts';
import { UnsafeCrds } from '../apply/crd/review.ts';
import { Certificates } from '../apply/generated/certificates.ts';
import type { Objection, Preview } from '../client/model.ts';
import { draftPlan, intentOf } from '../controllers/subscription/plans.ts';
import { pause } from '../kube/timing.ts';
import { stepsOf } from '../lifecycle/status/install-plan.ts';
import { namespaces } from '../meta/builtin.ts';
import type { ObjectMeta } from '../meta/object.ts';
import { explain } from '../resolve/explain.ts';
import { SourceError } from '../sources/source.ts';
import { StillPulling } from '../state/catalogs/bundle-pulls.ts';
import type { Cluster } from '../state/cluster.ts';
import { csvOf } from '../state/subscriptions.ts';
import { truncate } from '../text/prose.ts';
import { adviceOn } from './crd-advice.ts';
import { addReplacedTo, changeOf } from './diff.ts';
import { arrivalOf } from './planner.ts';
import { preflight } from './preflight.ts';
import type { Arrival } from './release.ts';
import { resolveNamespace } from './resolve.ts';

/** An API server gives up on a request after a minute. */
const LONGEST_PULLS_MS = 40_000;

export interface Wanted {
  subscription: Subscription;
  /** One that would be made with the Subscription. */
  group?: OperatorGroup;
}

type Verdict = Omit<Preview, 'policies'>;

export async function rehearse(wanted: Wanted, context: Context): Promise<Preview> {
  const { cluster } = context;
  const { namespace } = wanted.subscription.metadata;
  const objection = await objectionToNamespace(namespace, cluster);
  const verdict = objection ? { changes: [], objection } : await persist(wanted, sparing(context));
  return { ...verdict, policies: cluster.policies.of(namespace).map(({ metadata }) => metadata.name) };
}

/** With memories of its own, and an archive that it only reads. */
function sparing(context: Context): Context {
  const { cluster, archive, catalogs } = context;
  const store = {
    has: () => true,
    load: (digest: string) => archive.read(digest),
    save: () => Promise.resolve(),
  };
  const bundles = new Bundles(store, (origin, name) => catalogs.content(origin, name));
  return { ...context, bundles, certificates: new Certificates(cluster) };
}

async function objectionToNamespace(name: string, cluster: Cluster): Promise<Objection | undefined> {
  if (!cluster.namespaces.get({ name })) {
    // It may have been made a moment ago.
    const live = await cluster.client.get(namespaces, { name }, { metadataOnly: true });
    if (!live)
      return { reason: 'NoNamespace', message: `Namespace ${name} does not exist. Create it first.` };
    cluster.namespaces.record(live);
  }
  const message = `Namespace ${name} is being deleted. Choose another.`;
  return cluster.isTerminating(name) ? { reason: 'NamespaceTerminating', message } : undefined;
}

async function persist(wanted: Wanted, context: Context): Promise<Verdict> {
  const deadline = performance.now() + LONGEST_PULLS_MS;
  for (;;) {
    try {
      return await attempt(wanted, context);
    } catch (error) {
      if (!(error instanceof StillPulling) || performance.now() > deadline)
        return { changes: [], objection: objectionOf(error) };
      await pause(error.retryIn, context.cluster.signal);
      context.cluster.signal.throwIfAborted();
    }
  }
}

async function attempt(wanted: Wanted, context: Context): Promise<Verdict> {
  const { cluster } = context;
  const { name, namespace } = wanted.subscription.metadata;
  const groups = withSupposed(cluster.groups.inNamespace(namespace), wanted.group);
  const scope = cluster.scopeOf(namespace, groups);
  const present = cluster.subscriptions
    .inNamespace(namespace)
    .filter(({ metadata }) => !metadata.deletionTimestamp);
  const subscriptions = withSupposed(present, wanted.subscription);

  const members = subscriptions.map((subscription) => ({ subscription, csv: csvOf(subscription, context) }));
  const { resolved, failed } = await resolveNamespace(members, scope, context);
  const group = resolved.find((one) => one.subscriptions.includes(name));
  if (!group) {
    const { failure } = failed.find((one) => one.subscriptions.includes(name)) ?? {};
    return { changes: [], objection: failure && { reason: failure.reason, message: explain(failure) } };
  }
  const bundles = await intentOf(group, context);
  const owners = subscriptions.filter(({ metadata }) => group.subscriptions.includes(metadata.name));
  const plan = draftPlan(bundles, owners, { namespace, approval: 'Manual', approved: false }, cluster);
  return check({ plan, bundles, owners, scope }, context);
}

/** The objects as they would be once one more is applied. */
function withSupposed<T extends { metadata: ObjectMeta; status?: unknown }>(
  stored: T[],
  supposed: T | undefined,
): T[] {
  if (!supposed) return stored;
  const live = stored.find(({ metadata }) => metadata.name === supposed.metadata.name);
  const metadata = {
    ...supposed.metadata,
    uid: live?.metadata.uid ?? randomUUID(),
    annotations: { ...live?.metadata.annotations, ...supposed.metadata.annotations },
  };
  return [...stored.filter((other) => other !== live), { ...supposed, metadata, status: live?.status }];
}

interface Draft {
  plan: InstallPlan;
  bundles: PlannedBundle[];
  owners: Subscription[];
  scope: Scope;
}

async function check({ plan, bundles, owners, scope }: Draft, context: Context): Promise<Verdict> {
  const arrivals = new Map<PlannedBundle, Arrival>();
  for (const bundle of bundles) {
    const subscription = owners.find(({ spec }) => spec.name === bundle.package);
    arrivals.set(bundle, await arrivalOf(bundle, plan, context, { scope, subscription }));
  }
  const changes: Change[] = [];
  try {
    for (const arrival of arrivals.values()) changes.push(await changeOf(arrival, context));
    await preflight([...arrivals.values()], context, addReplacedTo(changes));
    return { changes };
  } catch (error) {
    const steps = () => [...arrivals].flatMap(([bundle, arrival]) => stepsOf(bundle, arrival, plan));
    const advice = error instanceof UnsafeCrds ? adviceOn(error, steps(), plan, context) : [];
    return { changes, objection: objectionOf(error, advice) };
  }
}

/** Any other error is thrown on. */
function objectionOf(error: unknown, advice: string[] = []): Objection {
  if (error instanceof SourceError) return { reason: 'ErrorPreventedUnpacking', message: error.message };
  if (!(error instanceof Blocker)) throw error;
  const message = [truncate(error.message, 3200), ...advice].join(' ');
  return { reason: error.reason, message, missingRights: error.missingRights };
}
