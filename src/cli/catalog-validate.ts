// `steward catalog validate`
import { statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Refusal } from '../api/refusal.ts';
import type { Catalog } from '../catalog/catalog.ts';
import type { Bundle, CatalogProblem } from '../catalog/model.ts';
import { describeProblem } from '../catalog/problem.ts';
import { readBundle } from '../render/bundle.ts';
import { explain } from '../resolve/explain.ts';
import { resolve } from '../resolve/resolve.ts';
import { NothingUsable } from '../sources/directory.ts';
import { type CatalogSnapshot, SourceError } from '../sources/source.ts';
import { printable } from '../text/printable.ts';
import { countOf } from '../text/prose.ts';
import { CatalogLocation } from './catalog-location.ts';
import type { ClientOptions } from './registry-options.ts';
import { OfflineCatalog } from './resolve-offline.ts';

export interface ValidateOptions extends ClientOptions {
  pullBundles?: boolean;
  strict?: boolean;
  output: 'text' | 'json';
}

const isError = ({ severity }: CatalogProblem) => severity === 'error';

/** True if the catalog passes. */
export async function validate(text: string, options: ValidateOptions): Promise<boolean> {
  const location = new CatalogLocation(text, options);
  const { catalog, found } = await inspect(location, options);
  const base = location.kind !== 'files' ? '.' : statSync(text).isFile() ? dirname(text) : text;
  const problems = [...found.filter(isError), ...found.filter((problem) => !isError(problem))].map(
    (problem) => ({
      ...problem,
      file: problem.file && join(base, problem.file),
    }),
  );
  const errors = problems.filter(isError).length;
  const packages = [...(catalog?.packages.values() ?? [])];
  const bundles = packages.reduce((sum, pkg) => sum + pkg.bundles.length, 0);

  const summary =
    `${countOf(packages.length, 'package')} and ${countOf(bundles, 'bundle')} can be served. ` +
    `${countOf(errors, 'error')}, ${countOf(problems.length - errors, 'warning')}.`;
  const lines = problems.map((problem) =>
    describeProblem({ ...problem, message: `${problem.severity}: ${problem.message}` }),
  );
  const json = { packages: packages.length, bundles, problems };
  console.log(
    printable(options.output === 'json' ? JSON.stringify(json, null, 2) : [...lines, summary].join('\n')),
  );
  return packages.length > 0 && (options.strict ? problems.length : errors) === 0;
}

async function inspect(location: CatalogLocation, { pullBundles }: ValidateOptions) {
  try {
    const { snapshot } = await location.open();
    const { catalog } = snapshot;
    return {
      catalog,
      found: [
        ...catalog.problems,
        ...(await bundleFaults(snapshot, pullBundles)),
        ...(await deadEnds(catalog)),
      ],
    };
  } catch (error) {
    if (error instanceof NothingUsable && error.problems.some(isError)) return { found: error.problems };
    throw error;
  }
}

/** What loading leaves for an install to find. */
export async function bundleFaults(
  snapshot: CatalogSnapshot,
  pullBundles = false,
): Promise<CatalogProblem[]> {
  const problems: CatalogProblem[] = [];
  for (const bundle of [...snapshot.catalog.packages.values()].flatMap(({ bundles }) => bundles)) {
    const { content } = bundle;
    if (content.type === 'image' && !pullBundles) continue;
    const message = await faultOf(bundle, snapshot);
    const file = content.type === 'image' ? undefined : content.path;
    if (message) problems.push({ severity: 'error', package: bundle.package, file, message });
  }
  return problems;
}

async function faultOf(bundle: Bundle, snapshot: CatalogSnapshot): Promise<string | undefined> {
  try {
    const { name } = readBundle((await snapshot.content(bundle)).manifests).csv.metadata;
    return name === bundle.name
      ? undefined
      : `Bundle ${bundle.name} holds ClusterServiceVersion ${name}. Give both one name.`;
  } catch (error) {
    if (error instanceof SourceError) return error.message;
    if (error instanceof Refusal) return `Bundle ${bundle.name} cannot be installed. ${error.message}`;
    throw error;
  }
}

/** Only warnings, because another catalog may supply what is missing. */
async function deadEnds(catalog: Catalog): Promise<CatalogProblem[]> {
  const offline = new OfflineCatalog('catalog', catalog);
  const problems: CatalogProblem[] = [];
  for (const name of catalog.packages.keys()) {
    const [failed] = (await resolve(offline.problem([{ package: name }]))).failed;
    const cause = failed && explain(failed.failure).replace(/\s*\n\s*/g, ' ');
    if (cause)
      problems.push({ severity: 'warning', package: name, message: `From this catalog alone: ${cause}` });
  }
  return problems;
}
