// Brings a source to the local disk, and tells how it is packaged.
import { existsSync } from 'node:fs';
import { stat, writeFile } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { isArchive, unpack } from './archive.ts';
import { download, isUrl } from './download.ts';
import { isInKnownRepository, pullChart } from './helm/pull.ts';
import { findInRepository, isKudoPackage } from './kudo/repository.ts';
import { KUSTOMIZATIONS } from './manifests.ts';
import { readInput } from './objects.ts';
import type { Packaging, Session } from './packaging.ts';

export interface Source {
  packaging: Packaging;
  path: string;
}

export async function locate(source: string, session: Session): Promise<Source> {
  const fetched = await fetchSource(source, session);
  let path = fetched;
  if (!(await stat(fetched)).isDirectory()) {
    const bytes = await readInput(fetched);
    if (isArchive(bytes)) path = await unpack(source, bytes, await session.scratch());
    else if (await identifiesItsFolder(fetched)) path = dirname(fetched);
  }
  // KUDO's own repository keeps each package in a folder of this name, beside its docs and tests.
  if (await isKudoPackage(join(path, 'operator'))) path = join(path, 'operator');
  const packaging = session.options.from ?? (await packagingOf(path));
  return { packaging, path: packaging === 'manifests' ? path : resolve(path) };
}

async function fetchSource(source: string, session: Session): Promise<string> {
  const { repo } = session.options;
  if (isUrl(source)) return fetchUrl(source, session);
  if (existsSync(source) && (!repo || /[/\\]|^\./.test(source))) return source;
  if (repo) return fetchFromRepository(source, session);
  if (source.startsWith('oci://') || (await isInKnownRepository(source))) return pullChart(source, session);
  throw new Error(
    `${source} does not exist. Name a folder, a file, an archive, a URL or an oci:// chart. ` +
      'For a chart or a KUDO package in a repository, add --repo URL.',
  );
}

/** A URL is a file, or a repository that has --package, or a repository and then a name. */
async function fetchUrl(url: string, session: Session): Promise<string> {
  const base = url.replace(/\/(index\.yaml)?$/, '');
  const slash = base.lastIndexOf('/');
  const readings = [
    { repo: base, name: session.options.package },
    { repo: base.slice(0, slash), name: base.slice(slash + 1) },
  ];
  for (const { repo, name } of /\.(tgz|gz|tar|ya?ml|json)(\?.*)?$/.test(base) ? [] : readings) {
    if (!isUrl(repo) || !(await download(`${repo}/index.yaml`).then(isIndex, () => false))) continue;
    if (!name) throw new Error(`${url} is a repository. Say what to take from it with --package.`);
    session.options.repo ??= repo;
    return fetchFromRepository(name, session);
  }
  const bytes = await download(url);
  const file = join(await session.scratch(), basename(new URL(url).pathname).replace(/^\.*$/, 'download'));
  await writeFile(file, bytes);
  return file;
}

function isIndex(bytes: Buffer): boolean {
  return /^entries:|"entries"\s*:/m.test(bytes.toString());
}

async function fetchFromRepository(name: string, session: Session): Promise<string> {
  const { repo = '', from, sourceVersion, version } = session.options;
  const isKudos = from === 'kudo' || !/^(https?|oci):/i.test(repo);
  if (!isKudos) return pullChart(name, session);
  const found = await findInRepository({ name, operatorVersion: sourceVersion ?? version }, session);
  if (found) return found;
  throw new Error(`${repo} has no such release of ${name}. Check its name and --source-version.`);
}

async function identifiesItsFolder(file: string): Promise<boolean> {
  const name = basename(file);
  return (
    [...KUSTOMIZATIONS, 'Chart.yaml'].includes(name) ||
    (name === 'operator.yaml' && isKudoPackage(dirname(file)))
  );
}

async function packagingOf(path: string): Promise<Packaging> {
  const has = (name: string) => existsSync(join(path, name));
  if (has('Chart.yaml')) return 'helm';
  if ((await isKudoPackage(path)) || ['operator.yaml', 'params.yaml', 'templates'].every(has)) return 'kudo';
  return KUSTOMIZATIONS.some(has) ? 'kustomize' : 'manifests';
}
