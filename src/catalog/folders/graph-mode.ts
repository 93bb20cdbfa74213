import { nearest } from '../../text/nearest.ts';
import { oneOf } from '../../text/prose.ts';
import { parseFile } from '../documents/parse.ts';
import type { BundleFile } from './metadata.ts';

const MODES = ['replaces', 'semver', 'semver-skippatch'] as const;

/** Where the edges between a package's bundle folders come from. */
export type GraphMode = (typeof MODES)[number];

/** The mode that a package's ci.yaml asks for. */
export function readGraphMode({ path, bytes }: BundleFile): GraphMode | undefined {
  const [settings] = parseFile(path, bytes);
  const field = settings?.get('updateGraph');
  const written = field?.text();
  if (!field || !written) return undefined;

  const mode = MODES.find((name) => written === name || written === `${name}-mode`);
  if (mode) return mode;
  const names = MODES.map((name) => `${name}-mode`);
  const meant = nearest(written, names);
  const fix = meant ? `Did you mean "${meant}"?` : `Use ${oneOf(names)}.`;
  throw field.error(`is "${written}", which is not a mode`, fix);
}
