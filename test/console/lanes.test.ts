import fc from 'fast-check';
import { expect, test } from 'vitest';
import { layOut, spanOf } from '../../src/console/web/catalog/lanes.ts';

/** Row 0 is the highest version. `edgesOf` gives the rows that a row replaces and skips. */
const channel = (length, edgesOf): any[] =>
  Array.from({ length }, (_, row) => {
    const { replaces = [], skips = [] } = edgesOf(row);
    const edges = (rows, edge) => rows.map((from) => ({ name: `r${from}`, edge }));
    return { name: `r${row}`, upgradesFrom: [...edges(replaces, 'replaces'), ...edges(skips, 'skipRange')] };
  });

const below = (row, length) =>
  Array.from({ length: Math.max(0, length - row - 1) }, (_, step) => row + step + 1);

test('a short channel is drawn whole', () => {
  const releases = channel(4, (row) => ({ replaces: [row + 1], skips: row === 0 ? [2, 3] : [] }));
  expect(layOut(releases, 3)).toEqual({
    isComplete: true,
    tracks: [
      ...[0, 1, 2].map((to) => ({ to, from: [to + 1], isSkip: false, lane: 0 })),
      { to: 0, from: [2, 3], isSkip: true, lane: 1 },
    ],
  });
});

test('100 releases that each skip all before them need one lane, for the chosen release', () => {
  const releases = channel(100, (row) => ({ replaces: [row + 1], skips: below(row + 1, 100) }));
  const { tracks, isComplete } = layOut(releases, 40);
  expect(isComplete).toBe(false);
  expect(tracks.filter(({ lane }) => lane === 0)).toHaveLength(99);
  expect(tracks.filter(({ lane }) => lane > 0)).toEqual([
    { to: 40, from: below(41, 100), isSkip: true, lane: 1 },
  ]);
});

test('lines in one lane never overlap, and every edge to the chosen release is drawn', () => {
  const rows = fc.uniqueArray(fc.nat(29), { maxLength: 3 });
  const graphs = fc.array(fc.record({ replaces: rows, skips: rows }), { minLength: 30, maxLength: 30 });
  const check = (edges, chosen) => {
    const { tracks } = layOut(
      channel(30, (row) => edges[row]),
      chosen,
    );
    const drawn = tracks.flatMap(({ to, from }) => (to === chosen ? from : []));
    expect(drawn).toEqual([...edges[chosen].replaces, ...edges[chosen].skips]);
    const beside = tracks.filter(({ lane }) => lane > 0);
    const crosses = (a, b) =>
      a !== b && a.lane === b.lane && spanOf(a).top < spanOf(b).bottom && spanOf(b).top < spanOf(a).bottom;
    expect(beside.filter((a) => beside.some((b) => crosses(a, b)))).toEqual([]);
  };
  fc.assert(fc.property(graphs, fc.nat(29), check), { seed: 1, numRuns: 50 });
});
