// An operator as people think of it: a Subscription with its ClusterServiceVersion, or either one alone.
import type { Csv } from '../api/csv.ts';
import type { InstallPlan } from '../api/install-plan.ts';
import { bundlesOf, type PlannedBundle } from '../api/plan-intent.ts';
import { ALL_NAMESPACES, isGlobal } from '../api/scope.ts';
import type { Subscription } from '../api/subscription.ts';
import { packageOfCsv } from '../catalog/csv-properties.ts';
import { parseLenientVersion } from '../catalog/version.ts';
import { providersOf } from '../state/dependents.ts';
import { successorsOf } from '../state/lineage.ts';
import { openPlans } from '../state/plans.ts';
import { subscriptionsOf } from '../state/subscriptions.ts';
import { nearest } from '../text/nearest.ts';
import { listOf, oneOf } from '../text/prose.ts';
import { shellWord } from '../text/shell.ts';
import type { Access } from './access.ts';
import { Declined, NoSuchOperator, type OperatorName } from './model.ts';
import { type ClusterSnapshot, readSnapshot } from './snapshot.ts';
import { relatedNamespaces } from './visible-namespaces.ts';

export interface Operator extends OperatorName {
  package?: string;
  subscription?: Subscription;
  csv?: Csv;
}

export interface PlannedMove {
  plan: InstallPlan;
  bundle: PlannedBundle;
}

export function operatorsIn(snapshot: ClusterSnapshot): Operator[] {
  const isUnsubscribed = (csv: Csv) =>
    successorsOf(csv, snapshot).length === 0 && subscriptionsOf(csv, snapshot).length === 0;
  return [
    ...snapshot.subscriptions.list().map((subscription) => subscribed(subscription, snapshot)),
    ...snapshot.csvs
      .list()
      .filter(isUnsubscribed)
      .map((csv) => ({ ...nameOf(csv.metadata), package: packageOfCsv(csv), csv })),
  ];
}

function subscribed(subscription: Subscription, { csvs }: ClusterSnapshot): Operator {
  const { metadata, spec, status } = subscription;
  const present = csvs.inNamespace(metadata.namespace);
  const csv =
    present.find((found) => found.metadata.name === status?.installedCSV) ??
    present.find((found) => packageOfCsv(found) === spec.name);
  return { ...nameOf(metadata), package: spec.name, subscription, csv };
}

export function nameOf({ namespace, name }: OperatorName): OperatorName {
  return { namespace, name };
}

/** By the name of its Subscription, its package or its ClusterServiceVersion, in that order. */
export function findOperator(snapshot: ClusterSnapshot, { namespace, name }: OperatorName): Operator {
  const here = operatorsIn(snapshot).filter((operator) => operator.namespace === namespace);
  const namings = [
    (operator: Operator) => operator.name,
    (operator: Operator) => operator.package,
    (operator: Operator) => operator.csv?.metadata.name,
  ];
  for (const naming of namings) {
    const [only, ...others] = here.filter((operator) => naming(operator) === name);
    if (only && others.length === 0) return only;
    if (only) {
      const names = oneOf([only, ...others].map((operator) => operator.name));
      throw new Declined(`Namespace ${namespace} has ${name} more than once. Say which: ${names}.`);
    }
  }
  const meant = nearest(
    name,
    here.flatMap((operator) => namings.flatMap((naming) => naming(operator) ?? [])),
  );
  const present = listOf(here.map((operator) => operator.package ?? operator.name).sort());
  const hint = meant
    ? `Did you mean ${meant}?`
    : `It has ${present || 'none at all'}. To look in other namespaces: steward list -A`;
  throw new NoSuchOperator(`Namespace ${namespace} has no operator ${name}. ${hint}`);
}

/** Reads an operator, with the others that it may be tied to. */
export async function lookUp(
  access: Access,
  name: OperatorName,
): Promise<{ operator: Operator; snapshot: ClusterSnapshot }> {
  const snapshot = await readSnapshot(access, await relatedNamespaces(access, name.namespace));
  return { operator: findOperator(snapshot, name), snapshot };
}

/** The unfinished plan that installs or upgrades the operator. */
export function moveOf(
  { namespace, package: name }: Operator,
  snapshot: ClusterSnapshot,
): PlannedMove | undefined {
  return openPlans(namespace, snapshot)
    .sort((a, b) => (b.spec.generation ?? 0) - (a.spec.generation ?? 0))
    .flatMap((plan) => bundlesOf(plan).map((bundle) => ({ plan, bundle })))
    .find(({ bundle }) => bundle.package === name);
}

/** A plan gives versions only where it lists its changes. Otherwise the bundle's name tells. */
export function versionOfMove({ plan, bundle }: PlannedMove): string {
  const change = plan.status?.changes?.find((listed) => listed.package === bundle.package);
  return change?.to ?? versionInName(bundle.name) ?? bundle.name;
}

export function versionInName(csvName: string): string | undefined {
  return parseLenientVersion(/[.-]v?(\d+\.\d+.*)$/.exec(csvName)?.[1] ?? '');
}

/** The operators that meet one of this operator's requirements. */
export async function needsOf({ csv }: Operator, among: Operator[]): Promise<Operator[]> {
  const providers = csv
    ? await providersOf(
        csv,
        among.flatMap((other) => other.csv ?? []),
      )
    : [];
  return among.filter((other) => other.csv && providers.includes(other.csv));
}

/** The operators that have a requirement which this operator meets. */
export async function dependentsOf(operator: Operator, snapshot: ClusterSnapshot): Promise<Operator[]> {
  const dependents: Operator[] = [];
  for (const other of operatorsIn(snapshot))
    if ((await needsOf(other, [operator])).length > 0) dependents.push(other);
  return dependents;
}

/** A command line that names the operator. */
export function commandFor(verb: string, { namespace, name }: OperatorName, ...flags: string[]): string {
  return ['steward', verb, name, '-n', namespace, ...flags].map(shellWord).join(' ');
}

export function describeTargets(targets: string[] = [ALL_NAMESPACES]): string {
  return isGlobal(targets)
    ? 'all namespaces'
    : `namespace${targets.length === 1 ? '' : 's'} ${listOf(targets)}`;
}
