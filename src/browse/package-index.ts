// A Shelf over catalogs that this process has loaded.
import pLimit from 'p-limit';
import { Blocker } from '../api/blocker.ts';
import type { Bundle, BundleProfile, Package } from '../catalog/model.ts';
import { describeProblem } from '../catalog/problem.ts';
import { remember } from '../resolve/maps.ts';
import { catalogList, catalogName } from '../resolve/prose/names.ts';
import { type CatalogSnapshot, SourceError } from '../sources/source.ts';
import { nearest } from '../text/nearest.ts';
import { truncate } from '../text/prose.ts';
import { type Demands, demandsOf } from './demands.ts';
import {
  type CatalogName,
  type PackageChoice,
  type PackageDetails,
  type PackageIndex,
  PackageNotFound,
  type PackageSummary,
} from './model.ts';
import { chooseRelease, dependenciesOf, graphOf } from './releases.ts';
import { type Edition, iconOf, presentationOf, summaryOf } from './summary.ts';

const READS_AT_ONCE = 4;
const LONGEST_PULL_MS = 20_000;

export interface IndexedCatalog {
  name: CatalogName;
  snapshot: CatalogSnapshot;
}

/** A catalog's entries are new objects each time it is read, so these last as long as they are true. */
const summaries = new WeakMap<Package, Promise<PackageSummary | undefined>>();
const clusterRights = new WeakMap<Bundle, boolean>();

/** The catalogs come in order of preference. */
export function packageIndexOf(catalogs: IndexedCatalog[]): PackageIndex {
  return {
    async list() {
      const packages = catalogs.flatMap((shelved) =>
        Array.from(shelved.snapshot.catalog.packages.values(), (pkg) => ({ shelved, pkg })),
      );
      const found = await pLimit(READS_AT_ONCE).map(packages, async ({ shelved, pkg }) => {
        const summary = await remember(summaries, pkg, () => summarize(shelved, pkg));
        return summary ? { ...summary, catalog: shelved.name, ...learntRights(shelved, pkg) } : [];
      });
      return found.flat();
    },
    async details(choice) {
      const { shelved, pkg } = find(catalogs, choice);
      return detailsOf(shelved, pkg, choice);
    },
    async icon(choice) {
      const { shelved, pkg } = find(catalogs, choice);
      const { bundle } = chooseRelease(shelved.snapshot.catalog, pkg, choice);
      return iconOf((await editionOf(shelved, pkg, bundle)).profile);
    },
  };
}

function find(catalogs: IndexedCatalog[], { name, catalog: wanted }: PackageChoice) {
  const searched = catalogs.filter(
    ({ name: one }) => !wanted || [one.name, catalogName(one)].includes(wanted),
  );
  for (const shelved of searched) {
    const pkg = shelved.snapshot.catalog.packages.get(name);
    if (pkg) return { shelved, pkg };
  }

  if (catalogs.length === 0) throw new PackageNotFound('No catalog is on offer here. Add a CatalogSource.');
  const namesOf = (some: IndexedCatalog[]) => catalogList(some.map((one) => one.name));
  if (searched.length === 0)
    throw new PackageNotFound(
      `There is no catalog "${truncate(wanted ?? '', 100)}" here, only ${namesOf(catalogs)}.`,
    );
  const [problem] = searched.flatMap(({ snapshot }) => snapshot.catalog.setAside(name) ?? []);
  if (problem)
    throw new PackageNotFound(
      `${name} is set aside, because its catalog has an error. ${describeProblem(problem)}`,
    );
  const meant = nearest(
    name,
    searched.flatMap(({ snapshot }) => [...snapshot.catalog.packages.keys()]),
  );
  throw new PackageNotFound(
    `There is no package "${truncate(name, 100)}" in ${namesOf(searched)}. ` +
      (meant ? `Did you mean ${meant}?` : 'Search for it by a word of its name.'),
  );
}

function headOf({ snapshot }: IndexedCatalog, pkg: Package): Bundle | undefined {
  try {
    return chooseRelease(snapshot.catalog, pkg, {}).bundle;
  } catch (error) {
    if (error instanceof PackageNotFound) return undefined;
    throw error;
  }
}

async function summarize(shelved: IndexedCatalog, pkg: Package): Promise<PackageSummary | undefined> {
  const bundle = headOf(shelved, pkg);
  if (!bundle) return undefined;
  const summary = summaryOf(await editionOf(shelved, pkg, bundle));
  if (summary.needsClusterRights === undefined && bundle.content.type !== 'image')
    await readDemands(shelved, bundle);
  return summary;
}

function learntRights(shelved: IndexedCatalog, pkg: Package): Pick<PackageSummary, 'needsClusterRights'> {
  const head = headOf(shelved, pkg);
  return head && clusterRights.has(head) ? { needsClusterRights: clusterRights.get(head) } : {};
}

async function detailsOf(
  shelved: IndexedCatalog,
  pkg: Package,
  choice: PackageChoice,
): Promise<PackageDetails> {
  const { catalog } = shelved.snapshot;
  const { bundle, channel } = chooseRelease(catalog, pkg, choice);
  const [edition, demands] = await Promise.all([
    editionOf(shelved, pkg, bundle),
    readDemands(shelved, bundle),
  ]);
  const summary = summaryOf(edition);
  const presentation = presentationOf(edition);
  return {
    ...summary,
    needsClusterRights: clusterRights.get(bundle) ?? summary.needsClusterRights,
    channel,
    csv: bundle.name,
    minKubeVersion: bundle.minKubeVersion,
    ...presentation,
    graph: graphOf(catalog, pkg),
    dependencies: dependenciesOf(catalog, bundle),
    ...demands,
    images: [...new Set([...(demands.images ?? []), ...presentation.images])],
  };
}

/** A package whose files have changed since they were indexed is still listed, by what the index knows. */
async function editionOf({ name, snapshot }: IndexedCatalog, pkg: Package, bundle: Bundle): Promise<Edition> {
  const profile = await snapshot.profile(bundle).catch((error: unknown): BundleProfile => {
    if (error instanceof SourceError) return { isWhole: false };
    throw error;
  });
  return { catalog: name, pkg, bundle, profile };
}

async function readDemands(
  { snapshot }: IndexedCatalog,
  bundle: Bundle,
): Promise<Partial<Demands> & { unreadable?: string }> {
  const patience = AbortSignal.timeout(LONGEST_PULL_MS);
  try {
    const demands = demandsOf(bundle, await snapshot.content(bundle, patience));
    const isGlobalOnly = bundle.installModes?.every((mode) => mode === 'AllNamespaces') ?? false;
    clusterRights.set(bundle, isGlobalOnly || demands.permissions.some(({ scope }) => scope === 'Cluster'));
    return demands;
  } catch (error) {
    if (patience.aborted)
      return { unreadable: `Bundle ${bundle.name} is taking too long to fetch. Try again.` };
    if (error instanceof SourceError || error instanceof Blocker) return { unreadable: error.message };
    throw error;
  }
}
