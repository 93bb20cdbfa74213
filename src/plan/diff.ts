// What a plan changes, for the person who approves it.
import type { Change, RiskyPermission } from '../api/install-plan.ts';
import type { ApplyContext } from '../apply/context.ts';
import type { CrdUpgrade } from '../apply/crd/review.ts';
import { versionOfCsv } from '../catalog/csv-properties.ts';
import { describeChange } from '../check/crd/changes.ts';
import { differences } from '../check/differences.ts';
import type { Manifest } from '../meta/object.ts';
import type { Installation } from '../render/installation.ts';
import { render } from '../render/render.ts';
import { inventoryOf } from '../state/inventory.ts';
import { predecessorsOf } from '../state/lineage.ts';
import { revisionOf } from '../state/revisions.ts';
import { printable } from '../text/printable.ts';
import { truncate } from '../text/prose.ts';
import type { OnReplaced } from './preflight.ts';
import { type Arrival, crdUpgradesOf, installationOf } from './release.ts';

const MOST_LINES = 300;

export async function changeOf(arrival: Arrival, installer: ApplyContext): Promise<Change> {
  const before = await replacedBy(arrival, installer);
  const upgrades = await crdUpgradesOf(arrival, installer);
  const added = arrival.bundle.crds.filter(({ metadata }) => !installer.cluster.apis.listed(metadata.name));
  const { risksGained, risksLost, ...found } = differences(
    objectsOf(before),
    objectsOf(installationOf(arrival)),
  );
  const lists = {
    ...found,
    crds: [
      ...added.map(({ metadata }) => `${metadata.name}: is added`),
      ...upgrades.flatMap(describeUpgrade),
    ],
    notes: upgrades.flatMap(({ notes }) => notes),
  };

  return {
    package: arrival.origin.package,
    from: before && versionOfCsv(before.csv),
    to: versionOfCsv(arrival.csv),
    ...Object.fromEntries(
      Object.entries(lists).flatMap(([name, lines]) => (lines.length > 0 ? [[name, bounded(lines)]] : [])),
    ),
    ...(risksGained.length > 0 && { risksGained: boundedRisks(risksGained) }),
    ...(risksLost.length > 0 && { risksLost: boundedRisks(risksLost) }),
  };
}

/** Only a dry run shows what has to be replaced, so preflight adds that to the changes. */
export function addReplacedTo(changes: Change[] = []): OnReplaced {
  return ({ origin }, replaced) => {
    const change = changes.find((other) => other.package === origin.package);
    if (change && replaced.length > 0) change.replaced = bounded(replaced);
  };
}

/** Without the right to its own OperatorCondition, which every version gains and loses. */
function objectsOf(installation: Installation | undefined): Manifest[] {
  const rendered = installation ? render(installation).objects : [];
  return rendered.filter(({ purpose }) => purpose !== 'condition').map(({ object }) => object);
}

function describeUpgrade({ crd, changes, migration }: CrdUpgrade): string[] {
  const phrases = [
    ...changes.map(describeChange),
    ...(migration ? [`its objects are migrated to ${migration.to}`] : []),
  ];
  return phrases.map((phrase) => `${crd}: ${phrase}`);
}

async function replacedBy(
  { csv: successor, scope }: Arrival,
  { cluster, bundles }: ApplyContext,
): Promise<Installation | undefined> {
  const [csv] = predecessorsOf(successor, cluster);
  if (!csv) return undefined;
  const revision = revisionOf(csv.metadata, cluster);
  const origin = revision?.spec.origin;
  const bundle = origin && (await bundles.installed(origin, csv.metadata.name));
  return { csv, bundle, scope, package: origin?.package, overrides: inventoryOf(revision).overrides };
}

/** Cut apart from the lists of permissions, so that many harmless lines cannot crowd out a risky one. */
function boundedRisks(lines: RiskyPermission[]): RiskyPermission[] {
  return lines
    .slice(0, MOST_LINES)
    .map(({ permission, risks }) => ({ permission: shortened(permission), risks }));
}

function shortened(line: string): string {
  return printable(truncate(line, 300));
}

function bounded(lines: string[]): string[] {
  const shown = lines.slice(0, MOST_LINES).map(shortened);
  return lines.length > shown.length ? [...shown, `and ${lines.length - shown.length} more`] : shown;
}
