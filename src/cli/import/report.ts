import { importOperator } from '../../import/importer.ts';
import type { ImportOptions, Packaging } from '../../import/packaging.ts';
import { printable } from '../../text/prose.ts';

const SOURCES: Record<Packaging, string> = {
  manifests: 'plain manifests',
  kustomize: 'a kustomization',
  helm: 'a Helm chart',
  kudo: 'a KUDO package',
};

export async function importAndReport(source: string, options: ImportOptions): Promise<void> {
  const { csv, packaging, folder, replaces, isUnchanged, objects, notes } = await importOperator(
    source,
    options,
  );
  const kinds = objects.map(({ kind }) => kind).sort();
  const counts = [...new Set(kinds)].map(
    (kind) => `${kinds.filter((other) => other === kind).length} ${kind}`,
  );
  const lines = [
    isUnchanged
      ? `${csv} is already in ${folder}, and is the same.`
      : `Imported ${csv} from ${SOURCES[packaging]} into ${folder}.`,
    `  Objects: ${counts.join(', ')}`,
    ...(replaces ? [`  Upgrades from: ${replaces}`] : []),
    ...(notes.length > 0
      ? ['', 'Changed or left out:', ...notes.toSorted().map((note) => `  - ${note.replaceAll('\n', ' ')}`)]
      : []),
  ];
  console.log(printable(lines.join('\n')));
}
