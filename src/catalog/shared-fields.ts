// Fields that file-based catalogs and bundle folders write alike.
import type { Field } from './documents/field.ts';
import type { Property } from './model.ts';
import { InputError } from './problem.ts';
import { parseRange } from './range.ts';
import { isRelease } from './version.ts';

const API_FIELDS = ['group', 'kind', 'version'];

const TEXT_FIELDS = new Map([
  ['olm.package', ['packageName', 'version', 'release']],
  ['olm.package.required', ['packageName', 'versionRange']],
  ['olm.gvk', API_FIELDS],
  ['olm.gvk.required', API_FIELDS],
  ['olm.label', ['label']],
  ['olm.label.required', ['label']],
]);

/** The CSV that a gRPC server sends beside an image. It is shown, and never installed. */
export const DISPLAYED_CSV = 'steward.displayed.csv';

/** Property types that are too large to keep in the index, and of no use to resolution. */
export const BULKY_TYPES = new Set(['olm.bundle.object', 'olm.csv.metadata', DISPLAYED_CSV]);

/** A property of a well-known type gets its fields as text, in their usual spelling. Others stay as they are. */
export function readProperty(type: string, value: Field): Property {
  const names = TEXT_FIELDS.get(type);
  if (!names) return { type, value: value.value ?? null };

  const fields: Record<string, string> = {};
  for (const name of names) {
    const text = value.get(name).text();
    if (text !== undefined) fields[name] = text;
  }
  return { type, value: fields };
}

export function readRange(field: Field): string | undefined {
  const text = field.text()?.trim();
  try {
    if (text) parseRange(text);
    return text;
  } catch (error) {
    throw error instanceof InputError ? field.error('is invalid', error.message) : error;
  }
}

export function readRelease(field: Field): string | undefined {
  const release = field.text();
  if (release === undefined || isRelease(release)) return release;
  throw field.error('must be like "1" or "rc.2", within 20 characters');
}
