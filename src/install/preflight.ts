// Everything that can be known of a set of bundles before the first write.
import { asRefusal, Refusal } from '../api/refusal.ts';
import type { Scope } from '../api/scope.ts';
import { describedApis } from '../catalog/csv-properties.ts';
import type { Api } from '../catalog/model.ts';
import { servedVersions } from '../meta/builtin.ts';
import { parseKey } from '../meta/object.ts';
import { isBinding, type Rendered } from '../render/installation.ts';
import { listOf } from '../text/prose.ts';
import {
  allowedObjects,
  applierFor,
  type Arrival,
  checkArrival,
  crdUpgradesOf,
  createCsv,
} from './arrival.ts';
import type { Cluster } from './cluster.ts';
import { type CrdUpgrade, refuseUnsafe } from './crd-upgrades.ts';
import { brokenBy, describeBreakage, installedOperators } from './dependents.ts';
import { checkInstallerRights } from './installer-rights.ts';
import type { Installer } from './installer.ts';
import { apiRequirements, describeUnmet, isMet } from './requirements.ts';
import { checkCount } from './vetting.ts';

/** Throws a Refusal if any of the bundles could not be installed. Nothing is stored. */
export async function preflight(arrivals: Arrival[], installer: Installer): Promise<void> {
  const { cluster } = installer;
  const promised = arrivals.flatMap(apisOf);
  const expected = arrivals.flatMap(({ bundle }) => bundle.crds);
  for (const arrival of arrivals) arrival.expected = expected;
  await checkTeam(arrivals, cluster);
  for (const arrival of arrivals) {
    checkArrival(arrival, cluster);
    const unmet = (await apiRequirements(arrival.csv, cluster, promised)).filter((status) => !isMet(status));
    if (unmet.length > 0) throw new Refusal('RequirementsNotMet', describeUnmet(unmet));
  }

  const upgrades: CrdUpgrade[] = [];
  for (const arrival of arrivals) upgrades.push(...(await crdUpgradesOf(arrival, installer)));
  refuseUnsafe(upgrades);

  // The API server refuses to drop a stored version until the migration is over.
  const awaitsMigration = ({ purpose, object }: Rendered) =>
    purpose === 'crd' && upgrades.some(({ crd, migration }) => migration && crd === object.metadata.name);
  // An extended bundle may make a namespace for some of its objects.
  const hasNamespace = ({ object: { metadata }, timing }: Rendered) =>
    !timing || !metadata.namespace || cluster.namespaces.get({ name: metadata.namespace }) !== undefined;
  for (const arrival of arrivals) {
    const { applier, objects } = await applierFor(arrival, installer, { dryRun: true });
    await applier.apply(
      objects.filter(
        (item) => hasNamespace(item) && isWorthTrying(item, arrival.scope) && !awaitsMigration(item),
      ),
    );
    await createCsv(arrival.csv, cluster, { dryRun: true });
  }
}

/** What concerns the others in the cluster: the team's limits, the installing account's rights, and dependents. */
async function checkTeam(arrivals: Arrival[], cluster: Cluster): Promise<void> {
  const [first] = arrivals;
  if (!first) return;
  const { scope, leaving } = first;
  const arriving = arrivals.map(({ csv }) => csv);
  checkCount(arriving, leaving, cluster);
  if (cluster.policies.govern(scope.namespace) || scope.serviceAccount) {
    const results = await Promise.all(
      arrivals.map((arrival) => allowedObjects(arrival, cluster).catch(asRefusal)),
    );
    const refusals = results.flatMap((result, index) =>
      result instanceof Refusal ? [{ refusal: result, csv: arriving[index] }] : [],
    );
    if (refusals.length > 0) {
      const message = refusals.map(
        ({ refusal, csv }) => (arrivals.length > 1 ? `${csv?.metadata.name}: ` : '') + refusal.message,
      );
      throw new Refusal('PolicyViolation', message.join(' '), {
        remedy: refusals.map(({ refusal }) => refusal.remedy ?? '').join(''),
      });
    }
    await checkInstallerRights(
      results.flatMap((result) => (result instanceof Refusal ? [] : result)),
      scope,
      cluster,
    );
  }

  // The resolver has seen to the dependents in this namespace.
  const replaced = leaving.flatMap((key) => cluster.csvs.get(parseKey(key)) ?? []);
  const broken = replaced.length > 0 ? await brokenBy(installedOperators(cluster), replaced, arriving) : [];
  const elsewhere = broken.filter(({ dependent }) => dependent.metadata.namespace !== scope.namespace);
  if (elsewhere.length === 0) return;
  const message = `${listOf(elsewhere.map(describeBreakage))}, which would no longer be met. Upgrade or remove what needs it first.`;
  throw new Refusal('RequiredByDependents', message);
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
function isWorthTrying(item: Rendered, { namespace, serviceAccount }: Scope): boolean {
  const { purpose, object } = item;
  if (purpose === 'rights') return !isBinding(item) && (object.metadata.namespace ?? namespace) === namespace;
  if (purpose === 'account') return serviceAccount !== undefined;
  if (purpose === 'shipped') return !(isBinding(item) && serviceAccount);
  return purpose !== 'condition' && purpose !== 'userRole';
}
