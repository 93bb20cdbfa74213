// Lets a CSV in: gives it a revision, and the scope of its group.
import { type Csv, csvs } from '../../api/csv.ts';
import { componentLabel } from '../../api/labels.ts';
import type { OperatorRevision } from '../../api/operator-revision.ts';
import type { Scope } from '../../api/scope.ts';
import { packageOfCsv } from '../../catalog/csv-properties.ts';
import { acceptedTargets, ownedKinds } from '../../check/overlap.ts';
import { covers } from '../../check/scope.ts';
import { checkFit, checkNeighbours, checkPredecessor } from '../../install/admission.ts';
import type { Cluster } from '../../install/cluster.ts';
import { EMPTY_INVENTORY } from '../../install/inventory.ts';
import { claimantOf, predecessorsOf, rolledBackTo } from '../../install/lineage.ts';
import { beginRevision, reopen, revisionOf } from '../../install/revisions.ts';
import { checkCount } from '../../install/policy/headcount.ts';
import { vet } from '../../install/policy/vetting.ts';
import { keyOf } from '../../meta/object.ts';
import { scopeAnnotations } from '../../render/csv.ts';
import { render } from '../../render/render.ts';
import type { Context } from '../context.ts';
import { convergenceOf } from './convergence.ts';

export async function admit(
  found: Csv,
  scope: Scope,
  context: Context,
): Promise<{ csv: Csv; revision: OperatorRevision }> {
  const { cluster, locks } = context;
  const known = await recordOf(found, cluster);
  const annotations = scopeAnnotations(scope);
  const hasScope = Object.entries(annotations).every(
    ([key, value]) => found.metadata.annotations?.[key] === value,
  );
  checkFit(found, scope);
  if (!known || known.spec.state === 'Planned') checkPredecessor(found, cluster);
  if (known && hasScope) return { csv: found, revision: known };

  if (cluster.policies.govern(scope.namespace)) await checkPolicies(found, known, scope, context);
  return locks.holding(ownedKinds(found), async () => {
    checkNeighbours(found, scope, cluster);
    const { uid, resourceVersion } = found.metadata;
    const packageName = packageOfCsv(found);
    const labels = componentLabel(packageName, scope.namespace);
    const csv = hasScope
      ? found
      : await cluster.client.patch(csvs, found.metadata, {
          metadata: { uid, resourceVersion, labels, annotations },
        });
    cluster.csvs.record(csv);
    const start = { state: 'Applying', inventory: EMPTY_INVENTORY } as const;
    return {
      csv,
      revision: known ?? (await beginRevision(cluster, claimantOf(csv, undefined, cluster), start)),
    };
  });
}

/** A scope is accepted only once all that comes with it is allowed, since other namespaces go by it. */
async function checkPolicies(
  csv: Csv,
  known: OperatorRevision | undefined,
  scope: Scope,
  context: Context,
): Promise<void> {
  const { cluster } = context;
  const work = known && (await convergenceOf(csv, known, scope, context));
  if (work && covers(acceptedTargets(csv) ?? [], scope.targets)) return;
  const installation = work?.installation ?? { csv, package: packageOfCsv(csv), scope, overrides: {} };
  if (!known)
    checkCount(
      [csv],
      predecessorsOf(csv, cluster).map(({ metadata }) => keyOf(metadata)),
      cluster,
    );
  await vet({ installation, objects: render(installation).objects, origin: known?.spec.origin }, cluster);
}

/** History is taken up again only by a rollback. A namesake that is applied by hand gets none of its rights. */
async function recordOf(csv: Csv, cluster: Cluster): Promise<OperatorRevision | undefined> {
  const revision = revisionOf(csv.metadata, cluster);
  const isHistory = revision?.spec.state === 'Superseded';
  if (!revision || (isHistory && !rolledBackTo(csv, cluster) && revision.spec.csvUid !== csv.metadata.uid))
    return undefined;
  return isHistory || ['Replacing', 'Deleting'].includes(csv.status?.phase ?? '')
    ? reopen(cluster, revision)
    : revision;
}
