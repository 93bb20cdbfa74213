// Plain manifests, and kustomize folders.
import { existsSync } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { hasDataExtension } from '../catalog/documents/parse.ts';
import { formatSize, MAX_BUNDLE_BYTES } from '../catalog/limits.ts';
import { parseLenientVersion } from '../catalog/version.ts';
import type { Manifest } from '../meta/object.ts';
import { asText } from '../meta/strings.ts';
import { isLongRunning, podTemplateOf } from '../meta/workloads.ts';
import { isKudoPackage } from './kudo/repository.ts';
import { objectsIn, readInput } from './objects.ts';
import type { About, Draft, Session } from './packaging.ts';
import { run } from './programs.ts';

export const KUSTOMIZATIONS = ['kustomization.yaml', 'kustomization.yml', 'Kustomization'];
const OPERATOR_NAME = /operator|controller|manager/;

export async function draftKustomization(folder: string): Promise<Draft> {
  const objects = objectsIn(`kustomize build ${folder}`, await run('kustomize', ['build', folder]));
  return { about: aboutOf(objects), objects };
}

export async function draftManifests(path: string, { note }: Session): Promise<Draft> {
  const objects: Manifest[] = [];
  let size = 0;
  const isFolder = (await stat(path)).isDirectory();
  const holder = resolve(isFolder ? path : dirname(path));
  if (basename(holder) === 'templates') await refuseTemplated(dirname(holder));
  for await (const file of isFolder ? filesBelow(path) : [path]) {
    if (KUSTOMIZATIONS.includes(basename(file))) {
      note(
        `${file} is not applied, and the files beside it are taken as they are. To apply it, import its folder.`,
      );
      continue;
    }
    const bytes = await readInput(file);
    if ((size += bytes.length) > MAX_BUNDLE_BYTES) {
      throw new Error(
        `${path} has more than ${formatSize(MAX_BUNDLE_BYTES)} of manifests. Name a smaller folder.`,
      );
    }
    objects.push(
      ...objectsIn(file, bytes, () =>
        note(`${file} contains something that is not a Kubernetes object. That is left out.`),
      ),
    );
  }
  return { about: aboutOf(objects), objects };
}

/** Links to folders are not followed, so there are no loops. */
async function* filesBelow(folder: string): AsyncGenerator<string> {
  const entries = await readdir(folder, { withFileTypes: true });
  for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
    if (entry.name.startsWith('.')) continue;
    const path = join(folder, entry.name);
    if (entry.isDirectory()) {
      await refuseTemplated(path);
      yield* filesBelow(path);
    } else if (hasDataExtension(entry.name)) yield path;
  }
}

/** A chart or a KUDO package that is read as manifests would fail with a misleading YAML error. */
async function refuseTemplated(folder: string): Promise<void> {
  const isChart = existsSync(join(folder, 'Chart.yaml'));
  if (!isChart && !(await isKudoPackage(folder))) return;
  throw new Error(
    `${folder} is a ${isChart ? 'Helm chart' : 'KUDO package'}, whose files are not plain manifests. Name that very folder to import it.`,
  );
}

/** Manifests have no name or version of their own, so these come from the workload that looks like the operator. */
function aboutOf(objects: Manifest[]): About {
  const servers = objects.filter(isLongRunning);
  const main = servers.find(({ metadata }) => OPERATOR_NAME.test(metadata.name)) ?? servers[0];
  if (!main) return {};
  const label = (name: string) => main.metadata.labels?.[`app.kubernetes.io/${name}`];
  const containers = podTemplateOf(main)?.spec.containers ?? [];
  const container = containers.find(({ name }) => OPERATOR_NAME.test(asText(name))) ?? containers[0];
  const tag = /:([^:/@]+)(@.*)?$/.exec(asText(container?.image))?.[1];
  return {
    name: label('part-of') ?? label('name') ?? main.metadata.name.replace(/-controller-manager$/, ''),
    version: [label('version'), tag].find((text) => text && parseLenientVersion(text)),
  };
}
