// Imports a source with the real helm and kustomize, and renders the result as a manager would.
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { importOperator } from '../../src/import/importer.ts';
import { TOOLS } from '../../src/import/programs.ts';
import { readBundle } from '../../src/render/bundle.ts';
import { render } from '../../src/render/render.ts';
import { obtainTool } from '../../src/sandbox/tools.ts';
import { readBundleFolder } from '../../src/sources/directory.ts';
import { onTestFinished } from '../support/running-test.ts';

/** Absent on a machine that has neither the program nor an installer for conda-forge. */
const obtain = (name) => obtainTool(name, TOOLS[name], { report: console.error }).catch(() => undefined);
export const helm = await obtain('helm');
export const kustomize = await obtain('kustomize');

export const fixture = (name) => fileURLToPath(new URL(`fixtures/${name}`, import.meta.url));

/** A folder for one test, with these files. What is not text is written as JSON, a list as one object a line. */
export function folderWith(files = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'steward-source-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  for (const [path, content] of Object.entries<any>(files)) {
    const isText = typeof content === 'string' || Buffer.isBuffer(content);
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(
      join(folder, path),
      isText
        ? content
        : [content]
            .flat()
            .map((item) => JSON.stringify(item))
            .join('\n---\n'),
    );
  }
  return folder;
}

/** A copy of a fixture, with each file changed by its function. */
export function edited(name, changes = {}) {
  const folder = folderWith();
  cpSync(fixture(name), folder, { recursive: true });
  for (const [path, change] of Object.entries<any>(changes))
    writeFileSync(join(folder, path), change(readFileSync(join(folder, path), 'utf8')));
  return folder;
}

export function importInto(into, source, options = {}) {
  const defaults = { channel: 'stable', kubeVersion: '1.34.0', wait: true, kubectlImage: 'kubectl:1' };
  return importOperator(source, { into, ...defaults, ...options });
}

/** Imports into a new catalog, and renders for the namespace `team`. */
export async function imported(source, options = {}, installation = {}) {
  const { folder, notes, csv: name } = await importInto(folderWith(), source, options);
  const { bundle: entry, content } = await readBundleFolder(folder);
  const bundle = readBundle(content.manifests);
  const scope = { namespace: 'team', group: 'group', targets: ['team'], liveTargets: ['team'] };
  const csv = { ...bundle.csv, metadata: { ...bundle.csv.metadata, namespace: 'team' } };
  const whole = { csv, bundle, scope, overrides: {}, ...installation };
  const { objects } = render(whole);
  const item = (kind, wanted): any =>
    objects.find(({ object }) => object.kind === kind && object.metadata.name === wanted);
  return {
    name,
    entry,
    csv,
    objects,
    installation: whole,
    notes: notes.join('\n'),
    text: JSON.stringify(content.manifests),
    get: (kind, wanted) => item(kind, wanted)?.object,
    timing: (kind, wanted) => item(kind, wanted)?.timing,
    container: (kind, wanted) => item(kind, wanted)?.object.spec.template.spec.containers[0],
  };
}

export const object = (apiVersion, kind, name, body: any = {}) => ({
  apiVersion,
  kind,
  ...body,
  metadata: { name, ...body.metadata },
});

export const deployment = (name, { container = {}, pod = {}, ...metadata }: any = {}) =>
  object('apps/v1', 'Deployment', name, {
    metadata,
    spec: {
      selector: { matchLabels: { app: name } },
      template: {
        metadata: { labels: { app: name } },
        spec: { containers: [{ name: 'main', image: `${name}:1.0.0`, ...container }], ...pod },
      },
    },
  });

export const chart = (templates, files = {}) =>
  folderWith({
    'Chart.yaml': 'apiVersion: v2\nname: shop\nversion: 1.0.0\n',
    'templates/all.yaml': templates,
    ...files,
  });
