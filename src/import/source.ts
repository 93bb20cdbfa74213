// Brings a source to the local disk, and tells how it is packaged.
import { existsSync } from 'node:fs';
import { stat, writeFile } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { isArchive, unpack } from './archive.ts';
import { download, isUrl } from './download.ts';
import { pullChart } from './helm/pull.ts';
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
    else if (await marksItsFolder(fetched)) path = dirname(fetched);
  }
  // KUDO's own repository keeps each package in a folder of this name, beside its docs and tests.
  if (await isKudoPackage(join(path, 'operator'))) path = join(path, 'operator');
  const packaging = session.options.from ?? (await packagingOf(path));
  return { packaging, path: packaging === 'manifests' ? path : resolve(path) };
}

async function fetchSource(source: string, session: Session): Promise<string> {
  const { repo, from, sourceVersion, version } = session.options;
  if (isUrl(source)) {
    const file = join(await session.scratch(), 'download');
    await writeFile(file, await download(source));
    return file;
  }
  if (existsSync(source) && (!repo || /[/\\]|^\./.test(source))) return source;
  if (repo && (from === 'kudo' || !isUrl(repo)) && !repo.startsWith('oci://')) {
    const found = await findInRepository(
      { name: source, operatorVersion: sourceVersion ?? version },
      session,
    );
    if (found) return found;
    throw new Error(`${repo} has no such release of ${source}. Check its name and --source-version.`);
  }
  const isAlias = from === 'helm' && /^[\w-]+\/[\w.-]+$/.test(source);
  if (repo || isAlias || source.startsWith('oci://')) return pullChart(source, session);
  throw new Error(
    `${source} does not exist. Name a folder, a file, an archive, a URL or an oci:// chart. ` +
      'For a chart in a repository, add --repo URL, or --from helm if helm knows the repository.',
  );
}

async function marksItsFolder(file: string): Promise<boolean> {
  const name = basename(file);
  return (
    [...KUSTOMIZATIONS, 'Chart.yaml'].includes(name) ||
    (name === 'operator.yaml' && isKudoPackage(dirname(file)))
  );
}

async function packagingOf(path: string): Promise<Packaging> {
  const has = (name: string) => existsSync(join(path, name));
  if (has('Chart.yaml')) return 'helm';
  if (await isKudoPackage(path)) return 'kudo';
  return KUSTOMIZATIONS.some(has) ? 'kustomize' : 'manifests';
}
