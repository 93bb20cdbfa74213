// What one user can see of the installed operators, read once or kept current.
import pLimit from 'p-limit';
import { csvs } from '../api/csv.ts';
import { installPlans } from '../api/install-plan.ts';
import { COPIED_FROM_LABEL } from '../api/labels.ts';
import { operatorGroups } from '../api/operator-group.ts';
import { operatorRevisions } from '../api/operator-revision.ts';
import { subscriptions } from '../api/subscription.ts';
import { teamPolicies } from '../api/team-policy.ts';
import type { ListOptions } from '../kube/client.ts';
import { Informer } from '../kube/informer.ts';
import { type Indexer, Store } from '../kube/store.ts';
import { untilAborted } from '../kube/timing.ts';
import { namespaces } from '../meta/builtin.ts';
import { keyOf, type KubeObject } from '../meta/object.ts';
import { isKind, type Resource } from '../meta/resource.ts';
import { matches } from '../meta/selector.ts';
import { PARALLEL_REQUESTS } from '../parallel.ts';
import type { ClusterState, Lookup } from '../state/cluster-state.ts';
import { CSV_INDEXES, REVISION_INDEXES, withoutProse } from '../state/indexes.ts';
import { listOf } from '../text/prose.ts';
import type { Access } from './access.ts';
import { listIfAllowed, may, type VisibleNamespaces } from './visible-namespaces.ts';

export interface ClusterSnapshot extends ClusterState {
  visible: VisibleNamespaces;

  teamOf(namespace: string): string | undefined;
  sees(resource: Resource<KubeObject>): boolean;
}

interface Source extends ListOptions {
  resource: Resource<KubeObject>;
}

/** With `undefined` for a list that the user may not read. */
type Reading = [Source, KubeObject[] | undefined];

/** An install changes several objects in quick succession. */
const SETTLING_TIME = 100;

export async function readSnapshot({ client }: Access, visible: VisibleNamespaces): Promise<ClusterSnapshot> {
  const read = async (source: Source): Promise<Reading> => [
    source,
    (await listIfAllowed(client, source.resource, source))?.map(trimmed),
  ];
  return snapshotOf(visible, await pLimit(PARALLEL_REQUESTS).map(sourcesOf(visible), read));
}

/** Resolves after the first call of `onChange`, and goes on until the signal of the access aborts. */
export async function watchSnapshot(
  access: Access,
  visible: VisibleNamespaces,
  onChange: (snapshot: ClusterSnapshot) => void,
): Promise<void> {
  const { client, signal } = access;
  const log = (await import('pino')).default({ level: 'silent' });
  const watches = await pLimit(PARALLEL_REQUESTS).map(sourcesOf(visible), async (source) => {
    const isAllowed = await may(client, 'list', source.resource, source.namespace);
    const options = { ...source, log, transform: trimmed };
    return { source, informer: isAllowed ? new Informer(client, source.resource, options) : undefined };
  });
  const informers = watches.flatMap(({ informer }) => informer ?? []);
  for (const informer of informers) void informer.run(signal);
  await Promise.all(informers.map((informer) => filled(informer, signal)));
  for (const { resource, lastError } of informers)
    if (lastError)
      access.onWarning?.(`${resource.kind}s are left out until they can be read: ${lastError.message}`);

  let timer: NodeJS.Timeout | undefined;
  const publish = () => {
    timer = undefined;
    const readings = watches.map(({ source, informer }): Reading => [source, informer?.list()]);
    if (!signal.aborted) onChange(snapshotOf(visible, readings));
  };
  for (const informer of informers) informer.onChange(() => (timer ??= setTimeout(publish, SETTLING_TIME)));
  publish();
}

/** What the user's permissions hide of the visible operators, apart from the kinds that only admins may read. */
export function unseenIn(snapshot: ClusterSnapshot): string[] {
  const kinds = [csvs, installPlans, operatorGroups].filter((kind) => !snapshot.sees(kind));
  const names = listOf(
    kinds.map(({ kind }) => `${kind}s`),
    { joiner: 'or' },
  );
  return names ? [`You may not read ${names}, so some facts are missing.`] : [];
}

/** An informer tries again for ever, so one that cannot list is not waited for. It fills when it can. */
async function filled(informer: Informer<KubeObject>, signal: AbortSignal): Promise<void> {
  let timer: NodeJS.Timeout | undefined;
  const failing = new Promise<void>((resolve) => {
    timer = setInterval(() => informer.lastError && resolve(), SETTLING_TIME);
  });
  await untilAborted(Promise.race([informer.synced, failing]), signal).finally(() => clearInterval(timer));
}

function sourcesOf(visible: VisibleNamespaces): Source[] {
  return [
    ...(visible ?? [undefined]).flatMap((namespace): Source[] => [
      { resource: subscriptions, namespace },
      { resource: installPlans, namespace },
      { resource: operatorGroups, namespace },
      { resource: csvs, namespace, labelSelector: `!${COPIED_FROM_LABEL}` },
    ]),
    { resource: operatorRevisions },
    { resource: teamPolicies },
    { resource: namespaces, metadataOnly: true },
  ];
}

function trimmed(object: KubeObject): KubeObject {
  const light = { ...object, metadata: { ...object.metadata, managedFields: undefined } } as KubeObject;
  return isKind(light, csvs) ? withoutProse(light) : light;
}

function snapshotOf(visible: VisibleNamespaces, readings: Reading[]): ClusterSnapshot {
  const readingsOf = (resource: Resource<KubeObject>) =>
    readings.filter(([source]) => source.resource === resource);
  const lookup = <T extends KubeObject>(resource: Resource<T>, indexes?: Record<string, Indexer<T>>) =>
    lookupOf(
      readingsOf(resource).flatMap(([, objects = []]) => objects as T[]),
      indexes,
    );
  const [known, policies] = [lookup<KubeObject>(namespaces), lookup(teamPolicies)];
  return {
    visible,
    subscriptions: lookup(subscriptions),
    plans: lookup(installPlans),
    groups: lookup(operatorGroups),
    csvs: lookup(csvs, CSV_INDEXES),
    revisions: lookup(operatorRevisions, REVISION_INDEXES),
    namespaces: known,
    sees: (resource) => readingsOf(resource).every(([, objects]) => objects !== undefined),
    teamOf(name) {
      const labels = known.get({ name })?.metadata.labels;
      return (
        labels && policies.list().find(({ spec }) => matches(spec.namespaceSelector, labels))?.metadata.name
      );
    },
  };
}

function lookupOf<T extends KubeObject>(objects: T[], indexes?: Record<string, Indexer<T>>): Lookup<T> {
  const store = new Store(indexes);
  for (const object of objects) store.set(keyOf(object.metadata), object);
  return {
    get: (name) => store.get(keyOf(name)),
    list: () => store.list(),
    inNamespace: (namespace) => store.inNamespace(namespace),
    byIndex: (index, term) => store.byIndex(index, term),
  };
}
