// What Steward would do to each operator as soon as it started.
import type { Csv } from '../api/csv.ts';
import { isHeld } from '../api/labels.ts';
import { asRefusal, orRefusal, Refusal } from '../api/refusal.ts';
import type { Subscription } from '../api/subscription.ts';
import { packageOfCsv } from '../catalog/csv-properties.ts';
import type { Context } from '../controllers/context.ts';
import { catalogsOf, provenanceOf } from '../controllers/csv/provenance.ts';
import { needsApproval } from '../controllers/subscription/approval.ts';
import { type Member, membersOf, overridesOf, subscriptionOf } from '../controllers/subscription/links.ts';
import { foreseeResolution } from '../controllers/subscription/resolving.ts';
import { checkFit } from '../install/admission.ts';
import { foresee } from '../install/converge.ts';
import { heldWarning } from '../install/holds.ts';
import { revisionOf } from '../install/revisions.ts';
import { keyOf } from '../meta/object.ts';
import { explain } from '../resolve/explain.ts';
import { SourceError } from '../sources/source.ts';
import { compareText, listOf } from '../text/prose.ts';
import { isPackageServer } from './leftovers.ts';
import { patiently } from './viewpoint.ts';

export interface OperatorReport {
  namespace: string;
  subscription?: string;
  csv?: string;
  /** Its Subscription is to be held, or is. */
  holdsUpgrades: boolean;
  /** What Steward would do at once, and does not until the operator is released. */
  held: string[];
  notes: string[];
  /** Why the bundle that it was installed from cannot be pulled. */
  trouble?: string;
}

type Findings = Partial<Pick<OperatorReport, 'holdsUpgrades' | 'held' | 'notes' | 'trouble'>>;
type Pair = Partial<Member> & { namespace: string };

/** With `looksAhead` off, or for what Steward has adopted, it reports what the manager says is held. */
export async function forecast(
  context: Context,
  { looksAhead }: { looksAhead: boolean },
): Promise<OperatorReport[]> {
  const { csvs, subscriptions } = context.cluster;
  const reports: OperatorReport[] = [];
  for (const namespace of new Set(
    [...subscriptions.list(), ...csvs.list()].map(({ metadata }) => metadata.namespace),
  )) {
    const members = membersOf(namespace, context);
    const moves = looksAhead ? await movesOf(members, namespace, context) : undefined;
    const unsubscribed = csvs
      .inNamespace(namespace)
      .filter(
        (csv) =>
          !csv.metadata.deletionTimestamp &&
          !isPackageServer(csv) &&
          !members.some((member) => member.csv === csv),
      );
    const pairs: Pair[] = [...members, ...unsubscribed.map((csv) => ({ csv }))].map((pair) => ({
      ...pair,
      namespace,
    }));
    for (const { subscription, csv } of pairs) {
      const isNew = subscription?.status?.observedGeneration === undefined;
      const upgrades =
        (subscription &&
          (isNew && moves ? moves.get(subscription.metadata.name) : upgradesHeld(subscription))) ??
        {};
      const isAdopted = !looksAhead || (csv && revisionOf(csv.metadata, context.cluster));
      const repairs = csv ? (isAdopted ? repairsHeld(csv) : await repairsOf(csv, context)) : {};
      reports.push({
        namespace,
        subscription: subscription?.metadata.name,
        csv: csv?.metadata.name,
        holdsUpgrades: upgrades.holdsUpgrades ?? false,
        held: [...(upgrades.held ?? []), ...(repairs.held ?? [])],
        notes: [...(upgrades.notes ?? []), ...(repairs.notes ?? [])],
        trouble: repairs.trouble,
      });
    }
  }
  return reports.sort((a, b) => compareText(operatorKey(a), operatorKey(b)));
}

/** As `--release` takes it. */
export function operatorKey({ namespace, subscription, csv }: OperatorReport): string {
  return keyOf({ namespace, name: subscription ?? csv ?? '' });
}

function upgradesHeld(subscription: Subscription): Findings {
  return isHeld(subscription) ? { holdsUpgrades: true, held: ['Its plans wait for approval.'] } : {};
}

function repairsHeld(csv: Csv): Findings {
  const warnings = (isHeld(csv) && csv.status?.warnings) || [];
  return { held: warnings.filter(({ reason }) => reason === 'Held').map(({ message }) => message) };
}

/** By Subscription. */
async function movesOf(
  members: Member[],
  namespace: string,
  context: Context,
): Promise<Map<string, Findings>> {
  const moves = new Map<string, Findings>();
  const scope = orRefusal(() => context.cluster.scopeOf(namespace));
  if (members.length === 0 || scope instanceof Refusal) return moves;
  const { resolved, failed } = await foreseeResolution(members, scope, context);
  const within = (names: string[]) =>
    members.map(({ subscription }) => subscription).filter(({ metadata }) => names.includes(metadata.name));

  for (const { subscriptions, failure } of failed)
    for (const name of subscriptions)
      moves.set(name, { notes: [`It does not resolve. ${explain(failure)}`] });
  for (const { subscriptions, install } of resolved.filter((group) => group.install.length > 0)) {
    const names = listOf(install.flat().map(({ bundle }) => bundle.name));
    const findings = needsApproval(
      within(subscriptions),
      within(install.flat().flatMap((move) => move.subscriptions)),
    )
      ? { notes: [`The plan for ${names} waits for approval.`] }
      : { holdsUpgrades: true, held: [`Steward would install ${names}.`] };
    for (const name of subscriptions) moves.set(name, findings);
  }
  for (const { subscription } of members) {
    const isUnread = catalogsOf(subscription, context).some((catalog) => !context.catalogs.reading(catalog));
    if (isUnread && !needsApproval([subscription], [subscription]))
      moves.set(subscription.metadata.name, {
        holdsUpgrades: true,
        held: ['Its catalog was not read, so any upgrade is held.'],
      });
  }
  return moves;
}

async function repairsOf(csv: Csv, context: Context): Promise<Findings> {
  try {
    const scope = context.cluster.scopeOf(csv.metadata.namespace);
    checkFit(csv, scope);
    const subscription = subscriptionOf(csv, context);
    const { origin, bundle } = (await patiently(() => provenanceOf(csv, context))) ?? {};
    const installation = {
      csv,
      package: origin?.package ?? packageOfCsv(csv),
      bundle,
      scope,
      overrides: overridesOf(subscription),
    };
    const changes = await patiently(() => foresee({ installation, origin }, context));
    const lack = subscription ? 'Its catalog does not offer this version' : 'It has no Subscription';
    return {
      held: changes.map((change) => heldWarning(change).message).sort(),
      notes: origin ? [] : [`${lack}, so its CRDs and rights are kept as they are, and are not repaired.`],
    };
  } catch (error) {
    if (error instanceof SourceError) return { trouble: error.message };
    return {
      notes: [`It goes on running, but Steward will report it as failed. ${asRefusal(error).message}`],
    };
  }
}
