// The files in a bundle's metadata/ folder, which are recognised by their content and not by their names.
import { isRecord } from '../../meta/object.ts';
import type { Field } from '../documents/field.ts';
import { hasDataExtension, parseFile } from '../documents/parse.ts';
import type { CatalogProblem, Property } from '../model.ts';
import { InputError, problemOf, warningAt } from '../problem.ts';
import { readProperty } from '../shared-fields.ts';

export interface BundleFile {
  path: string;
  bytes: Buffer;
}

export interface BundleMetadata {
  package: string;
  channels: string[];
  defaultChannel?: string;
  properties: Property[];
}

/** The prefix of a bundle's annotations, which are also the labels of its image. */
export const BUNDLE_PREFIX = 'operators.operatorframework.io.bundle.';

export function readMetadata(
  folder: string,
  files: BundleFile[],
  warnings: CatalogProblem[],
): BundleMetadata {
  const documents = files.flatMap((file) => documentsIn(file, warnings));
  const sections = (key: string) =>
    documents.map((field) => field.get(key)).filter((field) => field.isPresent);

  const annotations = sections('annotations').find(
    (field) => isRecord(field.value) && field.get(`${BUNDLE_PREFIX}package.v1`).isPresent,
  );
  if (!annotations) {
    throw new InputError(
      `No file here has the annotation ${BUNDLE_PREFIX}package.v1. Add it to annotations.yaml.`,
      {
        file: folder,
      },
    );
  }
  return {
    package: annotations.get(`${BUNDLE_PREFIX}package.v1`).requiredText().trim(),
    ...readChannels(annotations),
    properties: [
      ...(sections('dependencies')[0]?.items() ?? []).map(readDependency),
      ...(sections('properties')[0]?.items() ?? []).map(readDeclaredProperty),
    ],
  };
}

function documentsIn({ path, bytes }: BundleFile, warnings: CatalogProblem[]): Field[] {
  try {
    return [...parseFile(path, bytes)].filter((field) => isRecord(field.value));
  } catch (error) {
    const problem = problemOf(error);
    if (bytes.includes(`${BUNDLE_PREFIX}package.v1`)) throw error;
    // opm ignores such a file too, and published bundles rely on that.
    const consequence = 'Until then the file is ignored, with any dependencies that it declares.';
    if (hasDataExtension(path)) warnings.push(warningAt(problem, `${problem.message} ${consequence}`));
    return [];
  }
}

function readChannels(annotations: Field): Pick<BundleMetadata, 'channels' | 'defaultChannel'> {
  const listed = annotations.get(`${BUNDLE_PREFIX}channels.v1`);
  const names = listed.requiredText().split(',');
  const channels = [...new Set(names.map((name) => name.trim()).filter(Boolean))];
  if (channels.length === 0) throw listed.error('names no channel', 'List at least one.');
  return { channels, defaultChannel: annotations.get(`${BUNDLE_PREFIX}channel.default.v1`).text()?.trim() };
}

export function readDeclaredProperty(field: Field): Property {
  return readProperty(field.get('type').requiredText(), field.get('value'));
}

function readDependency(field: Field): Property {
  const type = field.get('type').requiredText();
  const value = field.get('value');
  if (type !== 'olm.package') {
    return readProperty(type === 'olm.gvk' || type === 'olm.label' ? `${type}.required` : type, value);
  }
  const packageName = value.get('packageName').requiredText();
  const versionRange = value.get('version').text() ?? value.get('versionRange').text() ?? '';
  return { type: 'olm.package.required', value: { packageName, versionRange } };
}
