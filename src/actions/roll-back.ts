// Going back to an earlier revision. A mark on the current one turns the lineage round, and from there on
// it is an upgrade like any other: the earlier CSV takes the objects over, and the later one is retired.
import { Blocker } from '../api/blocker.ts';
import { type Csv, hasRun } from '../api/csv.ts';
import { PROPERTIES_ANNOTATION } from '../api/labels.ts';
import type { OperatorRevision, Rollback } from '../api/operator-revision.ts';
import type { Overrides } from '../api/subscription.ts';
import type { ApplyContext } from '../apply/context.ts';
import { parseProperties, versionOfCsv } from '../catalog/csv-properties.ts';
import { compareVersions } from '../catalog/version.ts';
import { keyOf } from '../meta/object.ts';
import { preflight } from '../plan/preflight.ts';
import { type Arrival, backupOriginOf, createCsv, migrateFor, writeCrds } from '../plan/release.ts';
import { readBundle } from '../render/bundle.ts';
import { renderCsv } from '../render/csv.ts';
import type { ClusterState } from '../state/cluster-state.ts';
import type { Cluster } from '../state/cluster.ts';
import { brokenBy, describeBreakage, installedOperators } from '../state/dependents.ts';
import { predecessorsOf } from '../state/lineage.ts';
import { apiRequirements, describeUnmet, isMet } from '../state/requirements.ts';
import { historyOf, revisionOf, updateRevision } from '../state/revisions.ts';
import { listOf } from '../text/prose.ts';

export interface Return {
  from: Csv;
  rollback: Rollback;
  overrides: Overrides;
}

/** The revision that this one took over from, passing over any that never ran. */
export function lastGoodOf(csv: Csv, cluster: ClusterState): OperatorRevision | undefined {
  const lingering = predecessorsOf(csv, cluster).find(hasRun);
  if (lingering) return revisionOf(lingering.metadata, cluster);
  const retired = revisionOf({ namespace: csv.metadata.namespace, name: csv.spec.replaces ?? '' }, cluster);
  if (retired?.spec.state === 'Superseded' && !retired.spec.rollback) return retired;

  // One that came back in place of a bad version may turn out no better.
  const current = revisionOf(csv.metadata, cluster);
  const cameBack = cluster.revisions
    .byIndex('rollbackTo', keyOf(csv.metadata))
    .some(({ spec }) => spec.rollback?.cause === 'Unhealthy');
  return (current && cameBack ? historyOf(cluster, current) : []).find(
    ({ spec }) => !spec.rollback && compareVersions(spec.version, versionOfCsv(csv)) < 0,
  );
}

/** The revisions that an operator can go back to on request, newest first. */
export function fallbacksOf(csv: Csv, cluster: ClusterState): OperatorRevision[] {
  const [current, lastGood] = [revisionOf(csv.metadata, cluster), lastGoodOf(csv, cluster)];
  const history = current
    ? historyOf(cluster, current).filter(({ spec }) => spec.rollback?.cause !== 'Unhealthy')
    : [];
  return [...new Set([...(lastGood ? [lastGood] : []), ...history])];
}

/**
 * Throws a Refusal, with nothing changed, unless all of them can go back. The marks are made in their order.
 * Gives the notes on what became of the CRDs.
 */
export async function rollBack(
  returns: Return[],
  context: ApplyContext,
  beforeMarks: () => Promise<void>,
): Promise<string[]> {
  const { cluster } = context;
  const leaving = returns
    .flatMap(({ from }) => [from, ...predecessorsOf(from, cluster)])
    .map(({ metadata }) => keyOf(metadata));
  const earlier = await Promise.all(returns.map((wish) => earlierOf(wish, leaving, context)));
  await checkDependents(
    returns,
    earlier.map(({ csv }) => csv),
    cluster,
  );
  for (const { csv } of earlier.filter(({ arrival }) => !arrival)) {
    const unmet = (await apiRequirements(csv, cluster)).filter((status) => !isMet(status));
    if (unmet.length > 0) throw new Blocker('RollbackUnsafe', describeUnmet(unmet));
  }
  const arrivals = earlier.flatMap(({ arrival }) => arrival ?? []);
  await preflight(arrivals, context);

  const notes: string[] = [];
  for (const [at, { arrival }] of earlier.entries()) {
    if (!arrival) continue;
    const backupOrigin = backupOriginOf(arrival, 'Rollback', returns[at]?.from.metadata.uid ?? '');
    await migrateFor(arrival, backupOrigin, context);
    notes.push(...(await writeCrds(arrival, backupOrigin, context)).notes);
  }
  await beforeMarks();
  for (const { from, rollback } of returns) {
    const revision = revisionOf(from.metadata, cluster);
    const mark = { rollback, rollbackObstacle: undefined, csvUid: from.metadata.uid };
    if (revision) await updateRevision(cluster, revision, mark);
  }
  return notes;
}

/** Makes the earlier CSV again, if it had been retired. */
export async function restore(wish: Return, context: ApplyContext): Promise<void> {
  const { csv } = await earlierOf(wish, [], context);
  if (!csv.metadata.uid) await createCsv(csv, context.cluster);
}

/** A CSV that was applied by hand has no bundle, and so no arrival. */
async function earlierOf(
  { from, rollback, overrides }: Return,
  leaving: string[],
  { cluster, bundles }: ApplyContext,
): Promise<{ csv: Csv; arrival?: Arrival }> {
  const name = { namespace: from.metadata.namespace, name: rollback.to };
  const live = cluster.csvs.get(name);
  const { origin, properties } = revisionOf(name, cluster)?.spec ?? {};
  if (live && !origin) return { csv: live };

  const content = origin && (await bundles.content(origin, name.name));
  if (!origin || !content) {
    throw new Blocker(
      'RollbackUnsafe',
      `The stored bundle of ${name.name} is gone, and its catalog no longer offers it.`,
    );
  }
  const bundle = readBundle(content.manifests);
  const scope = cluster.scopeOf(name.namespace);
  const known = live ? live.metadata.annotations?.[PROPERTIES_ANNOTATION] : properties;
  const csv = renderCsv(bundle, { package: origin.package, properties: parseProperties(known) ?? [] }, scope);
  return { csv: live ?? csv, arrival: { csv, origin, content, bundle, scope, overrides, leaving } };
}

async function checkDependents(returns: Return[], earlier: Csv[], cluster: Cluster): Promise<void> {
  const broken = await brokenBy(
    installedOperators(cluster),
    returns.map(({ from }) => from),
    earlier,
  );
  if (broken.length === 0) return;
  throw new Blocker(
    'RollbackUnsafe',
    `${listOf(broken.map(describeBreakage))}, which would no longer be met.`,
  );
}
