// OLM's ConfigMap catalog, which is lists of CRDs, CSVs and packages, as objects of a file-based catalog.
import type { Field } from '../../catalog/documents/field.ts';
import { parseFile } from '../../catalog/documents/parse.ts';
import { inlineObject } from '../../catalog/file-based/bundle-blob.ts';
import { type FolderBundle, indexBundle } from '../../catalog/folders/bundle.ts';
import { BUNDLE_PREFIX } from '../../catalog/folders/metadata.ts';
import { CSV_KIND } from '../../catalog/manifests.ts';
import type { CatalogProblem, ChannelEntry } from '../../catalog/model.ts';
import { InputError, isError, problemOf } from '../../catalog/problem.ts';
import { groupBy } from '../../collections.ts';
import { toJson } from '../../meta/json.ts';

export const LIST_KEYS = ['customResourceDefinitions', 'clusterServiceVersions', 'packages'] as const;

export interface Listed {
  /** Each blob with the name of its package. */
  blobs: [string, object][];
  problems: CatalogProblem[];
}

interface Lists {
  crds: Map<string, Field[]>;
  csvs: Map<string, Field[]>;
}

/** Throws an InputError if a list cannot be read. A fault in one package is only a problem. */
export function readLists(files: ReadonlyMap<string, Uint8Array>): Listed {
  const [crds = [], csvs = [], packages = []] = LIST_KEYS.map((key) => {
    const bytes = files.get(key);
    if (bytes) return [...parseFile(key, Buffer.from(bytes))];
    if (key === 'customResourceDefinitions') return [];
    throw new InputError(`It has no key "${key}". Add one, with a YAML list as its text.`);
  });
  const lists = { crds: byName(crds), csvs: byName(csvs) };
  const listed: Listed = { blobs: [], problems: [] };
  for (const field of packages) {
    const name = field.get('packageName').requiredText();
    try {
      for (const blob of packageBlobs(name, field, lists)) listed.blobs.push([name, blob]);
    } catch (error) {
      listed.problems.push({ ...problemOf(error), package: name });
    }
  }
  return listed;
}

function byName(objects: Field[]): Map<string, Field[]> {
  const nameOf = (object: Field) => object.get('metadata').get('name').requiredText();
  return new Map(groupBy(objects, nameOf).map((namesakes) => [nameOf(namesakes[0]), namesakes]));
}

function packageBlobs(name: string, field: Field, lists: Lists): object[] {
  const bundles = new Map<string, { entry: ChannelEntry; blob: object }>();
  function entryOf(csvName: string | undefined): ChannelEntry | undefined {
    const [csv, twin] = lists.csvs.get(csvName ?? '') ?? [];
    if (!csv || !csvName) return undefined;
    if (twin) throw twin.error(`lists ${csvName} a second time`, 'Keep one.');
    if (!bundles.has(csvName)) bundles.set(csvName, bundleOf(name, csv, lists));
    return bundles.get(csvName)?.entry;
  }

  const channels = field.list('channels').map((channel) => ({
    schema: 'olm.channel',
    package: name,
    name: channel.get('name').requiredText(),
    entries: entriesFrom(channel.get('currentCSV'), entryOf),
  }));
  const declared = field.get('defaultChannel');
  const defaultChannel =
    channels.length === 1 ? (declared.text() ?? channels[0]?.name) : declared.requiredText();
  return [
    { schema: 'olm.package', name, defaultChannel },
    ...channels,
    ...[...bundles.values()].map(({ blob }) => blob),
  ];
}

/** The chain of `replaces` from the head, and what that skips. */
function entriesFrom(head: Field, entryOf: (name?: string) => ChannelEntry | undefined): ChannelEntry[] {
  const entries = new Map<string, ChannelEntry>();
  for (
    let entry = entryOf(head.requiredText());
    entry && !entries.has(entry.name);
    entry = entryOf(entry.replaces)
  )
    entries.set(entry.name, entry);
  if (entries.size === 0)
    throw head.error(`is ${head.text()}, which is not in clusterServiceVersions`, 'Add it there.');
  for (const name of [...entries.values()].flatMap(({ skips }) => skips ?? [])) {
    if (!entries.has(name) && entryOf(name)) entries.set(name, { name });
  }
  return [...entries.values()];
}

function bundleOf(packageName: string, csv: Field, { crds }: Lists) {
  const owned = csv.get('spec').get('customresourcedefinitions').list('owned');
  const definitions = [
    ...new Set(owned.map((description) => description.get('name').requiredText())),
  ].flatMap((name) => {
    const wanted = owned.filter((description) => description.get('name').text() === name);
    const candidates = crds.get(name) ?? [];
    return candidates.findLast((crd) => wanted.every((description) => defines(crd, description))) ?? [];
  });
  const texts = [
    toJson({ apiVersion: 'operators.coreos.com/v1alpha1', kind: CSV_KIND, ...(csv.value as object) }),
    ...definitions.map(({ value }) => toJson(value)),
  ];
  const { bundle, entry } = describe(packageName, texts, csv);
  const properties = [...bundle.properties, ...texts.map(inlineObject)];
  return { entry, blob: { schema: 'olm.bundle', package: packageName, name: bundle.name, properties } };
}

/** One CRD may be listed several times, for CSVs that own different versions of it. */
function defines(crd: Field, description: Field): boolean {
  const spec = crd.get('spec');
  const versions = [spec.get('version'), ...spec.list('versions').map((version) => version.get('name'))];
  return versions.some((version) => version.text() === description.get('version').text());
}

/** Reads the manifests as the files of a bundle, so that its properties are those that any other source would give. */
function describe(packageName: string, manifests: string[], csv: Field): FolderBundle {
  const annotations = { [`${BUNDLE_PREFIX}package.v1`]: packageName, [`${BUNDLE_PREFIX}channels.v1`]: 'any' };
  const file = (text: string) => ({ path: 'object.json', bytes: Buffer.from(text) });
  const { folderBundle, problems } = indexBundle({
    path: '.',
    manifests: manifests.map(file),
    metadata: [file(toJson({ annotations }))],
  });
  if (folderBundle) return folderBundle;
  const fault = problems.find(isError);
  throw new InputError(`${csv.get('metadata').get('name').text()}: ${fault?.message}`, {
    file: csv.origin.file,
  });
}
