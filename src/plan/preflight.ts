// Everything that can be known of a set of bundles before the first write.
import { allEnded } from '../all-ended.ts';
import { asBlocker, Blocker } from '../api/blocker.ts';
import type { Csv } from '../api/csv.ts';
import type { Scope } from '../api/scope.ts';
import type { ApplyContext } from '../apply/context.ts';
import { checkCrdsSafe, type CrdUpgrade } from '../apply/crd/review.ts';
import { withLiveNames } from '../apply/ownership/live-names.ts';
import { checkPodSecurity } from '../apply/replace/pod-admission.ts';
import { hookEventOf, stepOf } from '../apply/steps.ts';
import { describedApis } from '../catalog/csv-properties.ts';
import type { Api } from '../catalog/model.ts';
import { isRoleBinding, namespaces, servedVersions } from '../meta/builtin.ts';
import { parseKey } from '../meta/object.ts';
import { identityOf, isKind } from '../meta/resource.ts';
import { isJob, isServer } from '../meta/workloads.ts';
import type { Rendered } from '../render/installation.ts';
import { render } from '../render/render.ts';
import type { Cluster } from '../state/cluster.ts';
import { brokenBy, describeBreakage, installedOperators } from '../state/dependents.ts';
import { apiRequirements, describeUnmet, isMet } from '../state/requirements.ts';
import { listOf } from '../text/prose.ts';
import { checkInstallerPermissions } from './installer-permissions.ts';
import { checkOperatorCount } from './policy/operator-count.ts';
import {
  allowedObjects,
  applierFor,
  type Arrival,
  checkArrival,
  crdUpgradesOf,
  createCsv,
} from './release.ts';

/** Hears of the objects that a bundle would have deleted and created again, even if that is refused. */
export type OnReplaced = (arrival: Arrival, replaced: string[]) => void;

/** Throws a Refusal if any of the bundles could not be installed. Nothing is stored. */
export async function preflight(
  arrivals: Arrival[],
  context: ApplyContext,
  onReplaced?: OnReplaced,
): Promise<void> {
  const { cluster } = context;
  const [first] = arrivals;
  if (!first) return;
  const expected = arrivals.flatMap(({ bundle }) => bundle.crds);
  for (const arrival of arrivals) arrival.expected = expected;

  const arriving = arrivals.map(({ csv }) => csv);
  checkOperatorCount(arriving, first.leaving, cluster);
  const allowed = await checkRights(arrivals, first.scope, cluster);
  await checkDependentsElsewhere(arriving, first, cluster);
  await checkRequirements(arrivals, cluster);

  const upgrades: CrdUpgrade[] = [];
  for (const arrival of arrivals) upgrades.push(...(await crdUpgradesOf(arrival, context)));
  checkCrdsSafe(upgrades);
  for (const arrival of arrivals) await dryRun(arrival, { upgrades, allowed, onReplaced }, context);
}

/**
 * Against the team's policies, and then against the installing account. Each reports on all the bundles at once.
 * Gives the identities of the objects that may be written, unless nothing limits them.
 */
async function checkRights(
  arrivals: Arrival[],
  scope: Scope,
  cluster: Cluster,
): Promise<Set<string> | undefined> {
  if (!cluster.policies.govern(scope.namespace) && !scope.serviceAccount) return undefined;
  const allowed: Rendered[] = [];
  const blockers: { message: string; missingRights?: string }[] = [];
  for (const arrival of arrivals) {
    const result = await allowedObjects(arrival, cluster).catch(asBlocker);
    const whose = arrivals.length > 1 ? `${arrival.csv.metadata.name}: ` : '';
    if (result instanceof Blocker)
      blockers.push({ message: whose + result.message, missingRights: result.missingRights });
    else allowed.push(...result);
  }
  if (blockers.length > 0) {
    const missingRights = blockers.map((blocker) => blocker.missingRights ?? '').join('');
    throw new Blocker('PolicyViolation', blockers.map(({ message }) => message).join(' '), { missingRights });
  }
  await checkInstallerPermissions(allowed, scope, cluster);
  return new Set(allowed.map(({ object }) => identityOf(object)));
}

/** The resolver has seen to the dependents in the same namespace. */
async function checkDependentsElsewhere(
  arriving: Csv[],
  { scope, leaving }: Arrival,
  cluster: Cluster,
): Promise<void> {
  const replaced = leaving.flatMap((key) => cluster.csvs.get(parseKey(key)) ?? []);
  const broken = replaced.length > 0 ? await brokenBy(installedOperators(cluster), replaced, arriving) : [];
  const elsewhere = broken.filter(({ dependent }) => dependent.metadata.namespace !== scope.namespace);
  if (elsewhere.length === 0) return;
  const message = `${listOf(elsewhere.map(describeBreakage))}, which would no longer be met. Upgrade or remove what needs it first.`;
  throw new Blocker('RequiredByDependents', message);
}

async function checkRequirements(arrivals: Arrival[], cluster: Cluster): Promise<void> {
  const promised = arrivals.flatMap(apisOf);
  for (const arrival of arrivals) {
    checkArrival(arrival, cluster);
    const unmet = (await apiRequirements(arrival.csv, cluster, promised)).filter((status) => !isMet(status));
    if (unmet.length > 0) throw new Blocker('RequirementsNotMet', describeUnmet(unmet));
  }
}

async function dryRun(
  arrival: Arrival,
  {
    upgrades,
    allowed,
    onReplaced,
  }: { upgrades: CrdUpgrade[]; allowed?: Set<string>; onReplaced?: OnReplaced },
  context: ApplyContext,
): Promise<void> {
  const { cluster } = context;
  // The API server refuses to drop a stored version until the migration is over.
  const awaitsMigration = ({ purpose, object }: Rendered) =>
    purpose === 'crd' && upgrades.some(({ crd, migration }) => migration && crd === object.metadata.name);
  // An extended bundle may make a namespace for some of its objects.
  const hasNamespace = ({ object: { metadata }, timing }: Rendered) =>
    !timing || !metadata.namespace || cluster.namespaces.get({ name: metadata.namespace }) !== undefined;
  const { applier, installation } = await applierFor(arrival, context, { dryRun: true });
  const objects = withLiveNames(render(installation).objects, installation, cluster).filter(
    ({ object }) => allowed?.has(identityOf(object)) ?? true,
  );
  const isUpgrade = (await hookEventOf(installation, cluster)) === 'upgrade';
  const tried = objects.filter(
    (item) =>
      hasNamespace(item) &&
      isWorthTrying(item, arrival.scope, cluster) &&
      !awaitsMigration(item) &&
      !(isUpgrade && isJob(item.object) && stepOf(item, 'upgrade') === undefined),
  );
  try {
    await allEnded([applier.apply(tried), createCsv(arrival.csv, cluster, { dryRun: true })]);
  } finally {
    onReplaced?.(arrival, [...applier.replaced.values()].sort());
  }

  // The pods of a replaced workload have been tried already, and the bundle may relabel a namespace of its own.
  const ownNamespaces = objects.flatMap(({ object }) =>
    isKind(object, namespaces) ? object.metadata.name : [],
  );
  for (const { object } of tried) {
    const isAtStake = isUpgrade || (isServer(object) && cluster.objects.find(object));
    const isSkipped =
      applier.replaced.has(identityOf(object)) || ownNamespaces.includes(object.metadata.namespace ?? '');
    if (isAtStake && !isSkipped) await checkPodSecurity(object, cluster);
  }
}

function apisOf({ csv, bundle }: Arrival): Api[] {
  const defined = bundle.crds.flatMap((crd) =>
    servedVersions(crd).map((version) => ({ group: crd.spec.group, version, kind: crd.spec.names.kind })),
  );
  const shipped = ({ crd, version }: { crd?: string; version: string }) =>
    !crd ||
    bundle.crds.some((found) => found.metadata.name === crd && servedVersions(found).includes(version));
  return [...defined, ...describedApis(csv, 'owned').filter(shipped)];
}

/** Leaves out what Steward alone words, copies of what is tried anyway, and bindings whose role must exist first. */
function isWorthTrying(item: Rendered, { namespace, serviceAccount }: Scope, cluster: Cluster): boolean {
  const { purpose, object, timing } = item;
  // A binding that the bundle names may have to be replaced.
  if (purpose === 'rights' && timing && !serviceAccount && cluster.objects.find(object)) return true;
  if (purpose === 'rights')
    return !isRoleBinding(object) && (object.metadata.namespace ?? namespace) === namespace;
  if (purpose === 'account') return serviceAccount !== undefined;
  if (purpose === 'shipped') return !(isRoleBinding(object) && serviceAccount);
  return purpose !== 'condition' && purpose !== 'userRole';
}
