// File-based catalogs of a given size.
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadAll } from 'js-yaml';
import { bundle, widgetCrd } from '../test/support/bundles.ts';
import { blobsOf, jsonLines } from '../test/support/catalog-images.ts';

const REAL = '../shared/corpus/file-based';

/** Each shape is packages to repeat, as {name, file, text}. */
export function shapes() {
  const fields = Object.fromEntries(
    Array.from({ length: 600 }, (_, n) => [
      `field${n}`,
      { type: 'string', description: `What field ${n} is for. `.repeat(4) },
    ]),
  );
  const releases = Array.from({ length: 10 }, (_, minor) =>
    bundle('sample', `1.${minor}.0`, {
      replaces: minor > 0 ? `1.${minor - 1}.0` : undefined,
      crds: [widgetCrd('sample', { v1: fields })],
    }),
  );
  const inline = {
    'generated, JSON, manifests inline': [
      { name: 'sample', file: 'catalog.json', text: jsonLines(blobsOf(releases)) },
    ],
  };
  if (!existsSync(REAL)) return inline;

  const yaml = readdirSync(REAL).map((name) => ({
    name,
    file: 'catalog.yaml',
    text: readFileSync(join(REAL, name, 'catalog.yaml'), 'utf8'),
  }));
  const asJson = (text) =>
    loadAll(text)
      .filter(Boolean)
      .map((blob) => JSON.stringify(blob, null, 4))
      .join('\n');
  const json = yaml.map(({ name, text }) => ({ name, file: 'catalog.json', text: asJson(text) }));
  return { 'real, JSON': json, 'real, YAML': yaml, ...inline };
}

/** Repeats the packages under new names. Gives how many were written. */
export function writeCatalog(folder, packages, bytes) {
  let count = 0;
  for (let size = 0; size < bytes; count++) {
    const { name, file, text } = packages[count % packages.length];
    const renamed = text.replaceAll(name, `${name}${count}`);
    mkdirSync(join(folder, name + count), { recursive: true });
    writeFileSync(join(folder, name + count, file), renamed);
    size += Buffer.byteLength(renamed);
  }
  return count;
}
