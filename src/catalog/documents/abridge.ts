// Drops the parts of a YAML text that the index does not need, which are most of a catalog. All that is indented below a
// key belongs to that key, so the rest of a document keeps its meaning.

export type Abridge = (yaml: string) => string;

/** The schemas of CRDs are nine tenths of a bundle folder. */
export const withoutSchemas: Abridge = (yaml) => withoutValuesOf('openAPIV3Schema:', yaml);

/** A bundle's descriptions of its CRDs, field by field, are most of a file-based catalog. */
export const withoutCrdDescriptions: Abridge = (yaml) => {
  const item = '- type: olm.csv.metadata';
  const start = yaml.indexOf(item);
  const end = start < 0 ? undefined : endOfBlock(yaml, start, item);
  if (end === undefined) return yaml;
  return yaml.slice(0, start) + withoutValuesOf('crdDescriptions:', yaml.slice(start, end)) + yaml.slice(end);
};

function withoutValuesOf(key: string, yaml: string): string {
  const kept: string[] = [];
  let from = 0;
  for (let at = yaml.indexOf(key); at >= 0; at = yaml.indexOf(key, Math.max(from, at + 1))) {
    const end = endOfBlock(yaml, at, key);
    if (end === undefined) continue;
    kept.push(yaml.slice(from, at + key.length));
    from = end;
  }
  return kept.join('') + yaml.slice(from);
}

/** Where the lines that are indented below `heading` end. Undefined unless it has its line to itself. */
function endOfBlock(yaml: string, at: number, heading: string): number | undefined {
  const indent = / *$/.exec(yaml.slice(Math.max(0, at - 20), at))?.[0].length ?? 0;
  const end = at + heading.length;
  if (yaml[at - indent - 1] !== '\n' || !/^\r?\n/.test(yaml.slice(end, end + 2))) return undefined;

  const outdented = new RegExp(`\\n {0,${indent}}[^ \\r\\n#]`, 'g');
  outdented.lastIndex = end;
  return outdented.exec(yaml)?.index ?? yaml.length;
}
