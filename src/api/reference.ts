// docs/api-reference.md, from the schemas that the CRDs are made of.
import { ENVELOPE, type JsonSchema } from '../meta/conform.ts';
import { openApiSchemaOf } from './crd.ts';
import type { Kind } from './schema.ts';

/** Below these depths, only what has a description is listed. */
const DEPTHS: Record<string, number> = { spec: 3, status: 2 };

type Schema = JsonSchema & { enum?: string[] };

export function referenceOf(kinds: Kind[]): string {
  return [
    '# API reference',
    '<!-- Generated from src/api by `npm run crds`. -->',
    'Deeper fields are listed only where there is something to say of them. `kubectl explain --recursive` has them all.',
    kinds.map(({ kind }) => `[${kind}](#${kind.toLowerCase()})`).join(' · '),
    ...kinds.map(sectionOf),
  ]
    .join('\n\n')
    .concat('\n');
}

function sectionOf(kind: Kind): string {
  const { apiVersion, namespaced, plural, shortNames = [], description } = kind;
  const names = [plural, ...shortNames].map((name) => `\`${name}\``).join(', ');
  const { properties = {} } = openApiSchemaOf(kind);
  const rows = Object.entries(properties)
    .filter(([name]) => !ENVELOPE.includes(name))
    .flatMap(([name, schema]) => rowsBelow([name], schema));
  return [
    `## ${kind.kind}`,
    `${description} \`${apiVersion}\`, ${namespaced ? 'namespaced' : 'cluster-scoped'}; ${names}.`,
    ['| Field | Type | Meaning |', '| --- | --- | --- |', ...rows].join('\n'),
  ].join('\n\n');
}

function rowsBelow(path: string[], { properties = {}, required = [] }: Schema): string[] {
  return Object.entries<Schema>(properties).flatMap(([name, field]) => {
    const place = [...path, field.items ? `${name}[]` : name];
    const type = typeOf(field) + (required.includes(name) ? ', required' : '');
    const meaning = field.description?.replace(/[|*<]/g, '\\$&') ?? '';
    const row = `| \`${place.join('.').replace(/\[\]$/, '')}\` | ${type} | ${meaning} |`;
    const isListed = meaning !== '' || place.length <= (DEPTHS[path[0] ?? ''] ?? 0);
    return [...(isListed ? [row] : []), ...rowsBelow(place, field.items ?? field)];
  });
}

function typeOf({ type = 'any', items, additionalProperties, enum: choices }: Schema): string {
  if (choices) return choices.map((choice) => `\`${choice}\``).join(' or ');
  if (items) return `list of ${typeOf(items)}`;
  return typeof additionalProperties === 'object' ? `map of ${typeOf(additionalProperties)}` : type;
}
