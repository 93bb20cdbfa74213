// A planned bundle's way into the cluster: checked in full, and then begun with its CRDs, its record and its CSV.
import { type Csv, csvs } from '../api/csv.ts';
import type { Origin } from '../api/operator-revision.ts';
import { Refusal } from '../api/refusal.ts';
import type { Scope } from '../api/scope.ts';
import type { Overrides } from '../api/subscription.ts';
import { describedApis } from '../catalog/csv-properties.ts';
import type { Api, BundleContent } from '../catalog/model.ts';
import { ownedKinds } from '../check/overlap.ts';
import { hasStatus } from '../kube/errors.ts';
import { servedVersions } from '../meta/builtin.ts';
import { keyOf } from '../meta/object.ts';
import { type OperatorBundle, outlineOf } from '../render/bundle.ts';
import { renderCrd } from '../render/crds.ts';
import { type Installation, isBinding, type Rendered } from '../render/installation.ts';
import { render } from '../render/render.ts';
import { checkFit, checkNeighbours, checkPredecessor } from './admission.ts';
import { Applier } from './applier.ts';
import type { Installer } from './installer.ts';
import { claimantOf } from './lineage.ts';
import { apiRequirements, describeUnmet, isMet } from './requirements.ts';
import { beginRevision } from './revisions.ts';

export interface Arrival {
  /** As it is to be created. */
  csv: Csv;
  origin: Origin;
  content: BundleContent;
  bundle: OperatorBundle;
  scope: Scope;
  overrides: Overrides;
}

export function installationOf({ csv, origin, bundle, scope, overrides }: Arrival): Installation {
  return { csv, package: origin.package, bundle: outlineOf(bundle), scope, overrides };
}

/** Throws a Refusal if any of the bundles could not be installed. Nothing is stored. */
export async function preflight(arrivals: Arrival[], installer: Installer): Promise<void> {
  const promised = arrivals.flatMap(apisOf);
  for (const arrival of arrivals) {
    checkArrival(arrival, installer);
    const unmet = (await apiRequirements(arrival.csv, installer.cluster, promised)).filter(
      (status) => !isMet(status),
    );
    if (unmet.length > 0) throw new Refusal('RequirementsNotMet', describeUnmet(unmet));
  }
  for (const arrival of arrivals) {
    const { applier, objects } = await prepare(arrival, installer, true);
    await applier.apply(objects.filter((item) => isWorthTrying(item, arrival.scope)));
    await installer.cluster.client
      .create(csvs, arrival.csv, { dryRun: true, metadataOnly: true })
      .catch((error: unknown) => hasStatus(error, 409) || rejected(error, arrival.csv));
  }
}

/** The CSV comes last here. It owns everything else, so its own controller takes over from this point. */
export function begin(arrival: Arrival, installer: Installer, beforeCsv: () => Promise<void>): Promise<void> {
  const { csv, origin, content, bundle, overrides } = arrival;
  const { cluster, bundles, locks } = installer;
  return locks.holding([keyOf(csv.metadata), ...ownedKinds(csv)], async () => {
    checkArrival(arrival, installer);
    const { applier, objects, claimant } = await prepare(arrival, installer, false);
    await applier.apply(objects.filter(({ purpose }) => purpose === 'crd'));
    await beginRevision(cluster, claimant, {
      origin,
      state: 'Planned',
      inventory: { entries: applier.entries, overrides },
    });
    await bundles.keep(content, bundle);
    await beforeCsv();
    cluster.csvs.record(
      await cluster.client.create(csvs, csv).catch((error: unknown) => rejected(error, csv)),
    );
  });
}

function checkArrival({ csv, scope }: Arrival, { cluster }: Installer): void {
  checkFit(csv, scope);
  checkNeighbours(csv, scope, cluster);
  checkPredecessor(csv, cluster);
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

async function prepare(arrival: Arrival, { cluster, certificates }: Installer, dryRun: boolean) {
  const { csv, origin, bundle, scope } = arrival;
  const installation = { ...installationOf(arrival), certificates: await certificates.forCsv(csv) };
  const claimant = claimantOf(csv, origin.package, cluster);
  const applier = new Applier(cluster, {
    claimant,
    entries: new Map(),
    serviceAccount: scope.serviceAccount,
    dryRun,
    completeCrd: (outline) => Promise.resolve(completeCrd(outline.metadata.name, bundle, installation)),
  });
  return { applier, claimant, objects: render(installation).objects };
}

export function completeCrd(name: string, { crds }: OperatorBundle, installation: Installation) {
  const crd = crds.find(({ metadata }) => metadata.name === name);
  if (!crd) throw new Error(`the bundle has no CRD ${name}`);
  return renderCrd(crd, installation);
}

function rejected(error: unknown, { metadata }: Csv): never {
  if (!hasStatus(error, 400, 409, 413, 422)) throw error;
  const message = `The API server refuses ClusterServiceVersion ${metadata.name}: ${error.message}`;
  throw new Refusal('InstallComponentFailed', message, { cause: error });
}
