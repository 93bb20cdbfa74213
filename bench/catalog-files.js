// File-based catalogs of a given size.
import { appendFileSync, existsSync, mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { loadAll } from 'js-yaml';
import { bundle, widgetCrd } from '../test/support/bundles.ts';
import { blobsOf, jsonLines } from '../test/support/catalog-images.ts';

const REAL = '../shared/corpus/file-based';
const GRAPH = '../shared/corpus/graph';

/** A shape gives the file and the text of its nth package. Real packages are repeated under new names. */
export function shapes() {
  const fields = Object.fromEntries(
    Array.from({ length: 600 }, (_, n) => [
      `field${n}`,
      { type: 'string', description: `What field ${n} is for. `.repeat(4) },
    ]),
  );
  const releasesOf = (name) =>
    Array.from({ length: 10 }, (_, minor) =>
      bundle(name, `1.${minor}.0`, {
        replaces: minor > 0 ? `1.${minor - 1}.0` : undefined,
        crds: [widgetCrd(name, { v1: fields })],
      }),
    );
  const inline = {
    'generated, JSON with manifests inline': (n) => [
      `p${n}/catalog.json`,
      jsonLines(blobsOf(releasesOf(`p${n}`))),
    ],
  };
  if (!existsSync(REAL)) return inline;

  const names = readdirSync(REAL);
  const yaml = names.map((name) => readFileSync(join(REAL, name, 'catalog.yaml'), 'utf8'));
  const json = yaml.map((text) =>
    loadAll(text)
      .filter(Boolean)
      .map((blob) => `${JSON.stringify(blob, null, 4)}\n`)
      .join(''),
  );
  const renamed = (texts, n) => texts[n % names.length].replaceAll(names[n % names.length], `$&${n}`);
  return {
    'real, JSON, a file a package': (n) => [`p${n}/catalog.json`, renamed(json, n)],
    'real, JSON, one file': (n) => ['catalog.json', renamed(json, n)],
    'real, YAML, a file a package': (n) => [`p${n}/catalog.yaml`, renamed(yaml, n)],
    'real, JSON with nothing but the index': bareGraphs(),
    ...inline,
  };
}

/** The worst case for memory: no byte of it can be left on disk. */
function bareGraphs() {
  const names = readdirSync(GRAPH);
  return (n) => {
    const name = names[n % names.length];
    const text = readFileSync(join(GRAPH, name, 'catalog.json'), 'utf8');
    const ownName = new RegExp(`(?<=(?:"package"|"packageName"|"olm.package","name"):")${name}(?=")`, 'g');
    return [`p${n}/catalog.json`, text.replace(ownName, `p${n}`)];
  };
}

/** Gives how many packages were written. */
export function writeCatalog(folder, shape, bytes) {
  let count = 0;
  for (let size = 0; size < bytes; count++) {
    const [file, text] = shape(count);
    mkdirSync(dirname(join(folder, file)), { recursive: true });
    appendFileSync(join(folder, file), text);
    size += Buffer.byteLength(text);
  }
  return count;
}
