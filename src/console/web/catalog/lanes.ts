// Lays a channel out as Git tools do a history: a row for each release, and lanes beside them for the edges.
import type { Release } from '../../../browse/model.ts';

/** The edges of one kind that lead to one release share a line. Rows count from the top. */
export interface Track {
  to: number;
  from: number[];
  isSkip: boolean;
  /** Lane 0 runs through the releases themselves. */
  lane: number;
}

const MOST_LANES = 6;

/**
 * A `skipRange` on each of 100 releases makes 5,000 edges. So where the lanes do not suffice,
 * only the chosen release's skips are drawn.
 */
export function layOut(releases: Release[], chosen: number): { tracks: Track[]; isComplete: boolean } {
  const all = tracksOf(releases);
  const isChosen = ({ to }: Track) => to === chosen;
  const selections = [all, all.filter((track) => !track.isSkip || isChosen(track))];
  for (const selection of selections) {
    const tracks = inLanes(selection);
    if (tracks.every(({ lane }) => lane <= MOST_LANES)) return { tracks, isComplete: selection === all };
  }
  return { tracks: inLanes(all.filter((track) => isStraight(track) || isChosen(track))), isComplete: false };
}

function tracksOf(releases: Release[]): Track[] {
  const rows = new Map(releases.map(({ name }, row) => [name, row]));
  return [false, true].flatMap((isSkip) =>
    releases.flatMap(({ upgradesFrom }, to) => {
      const edges = upgradesFrom.filter(({ edge }) => (edge !== 'replaces') === isSkip);
      const from = edges.flatMap(({ name }) => rows.get(name) ?? []);
      return from.length > 0 ? { to, from, isSkip, lane: 0 } : [];
    }),
  );
}

const isStraight = ({ to, from }: Track) => from.length === 1 && from[0] === to + 1;

export const spanOf = ({ to, from }: Track) => ({
  top: Math.min(to, ...from),
  bottom: Math.max(to, ...from),
});

function inLanes(tracks: Track[]): Track[] {
  const taken: ReturnType<typeof spanOf>[][] = [];
  return tracks.map((track) => {
    if (isStraight(track)) return track;
    const span = spanOf(track);
    let free = taken.findIndex((spans) =>
      spans.every(({ top, bottom }) => bottom <= span.top || top >= span.bottom),
    );
    if (free < 0) free = taken.push([]) - 1;
    taken[free]?.push(span);
    return { ...track, lane: free + 1 };
  });
}
