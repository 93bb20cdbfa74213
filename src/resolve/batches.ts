import toposort from 'toposort';
import { compareText } from '../text/prose.ts';
import { groupBy } from '../collections.ts';
import type { Selection } from './resolution.ts';

/** Dependencies first. Bundles that need each other, directly or not, share a batch. */
export function inBatches(selections: Selection[]): Selection[][] {
  if (selections.length < 2) return selections.map((selection) => [selection]);
  const sorted = selections.toSorted(
    (a, b) => compareText(a.bundle.name, b.bundle.name) || compareText(a.bundle.package, b.bundle.package),
  );
  const byName = new Map(sorted.map((selection) => [selection.bundle.name, selection]));
  const dependenciesOf = ({ dependsOn }: Selection) => dependsOn.flatMap((name) => byName.get(name) ?? []);

  const reach = new Map(
    sorted.map((selection) => {
      const reached = new Set([selection]);
      for (const next of reached) for (const dependency of dependenciesOf(next)) reached.add(dependency);
      return [selection, reached];
    }),
  );
  const reaches = (from: Selection, to: Selection) => reach.get(from)!.has(to);

  // toposort refuses cycles, so each becomes one node, known by its first member.
  const batches = groupBy(sorted, (selection) =>
    sorted.find((other) => reaches(selection, other) && reaches(other, selection)),
  );
  const batchOf = new Map(batches.flatMap((batch) => batch.map((selection) => [selection, batch])));
  const edges = sorted
    .flatMap((selection) =>
      dependenciesOf(selection).map((dependency): [Selection[], Selection[]] => [
        batchOf.get(dependency)!,
        batchOf.get(selection)!,
      ]),
    )
    .filter(([before, after]) => before !== after);
  return toposort.array<Selection[]>(batches, edges);
}
