import { useState } from 'react';
import { Link } from 'wouter';
import type { ChannelGraph, Release } from '../../../browse/model.ts';
import { countOf, listOf } from '../../../text/prose.ts';
import { useAddress } from '../address.ts';
import { Panel } from '../parts/page.tsx';
import { layOut, spanOf, type Track } from './lanes.ts';

const ROW = 36;
const LANE = 14;
const BEND = 9;
const MARGIN = 12;

interface UpgradeGraphProps {
  channel: ChannelGraph;
  /** The release that the page describes. */
  current: string;
  /** For each release that runs somewhere, the namespaces. */
  running: Map<string | undefined, string[]>;
}

export function UpgradeGraph({ channel, current, running }: UpgradeGraphProps) {
  const address = useAddress();
  const { releases } = channel;
  const [pointed, setPointed] = useState<string>();
  const chosen = releases.findIndex(({ name }) => name === (pointed ?? current));
  const { tracks, isComplete } = layOut(releases, chosen);
  const sources = new Set(releases[chosen]?.upgradesFrom.map(({ name }) => name));
  const versions = new Map(releases.map(({ name, version }) => [name, version]));
  const legend = (
    <span className="legend" aria-hidden="true">
      <i /> replaces <i className="skip" /> skips
    </span>
  );
  return (
    <Panel title={`${countOf(releases.length, 'release')} in ${channel.name}`} aside={legend}>
      {!isComplete && (
        <p className="muted">Point at a release, or move to it, to draw every edge that leads there.</p>
      )}
      <div className="releases" onPointerLeave={() => setPointed(undefined)}>
        <Drawing tracks={tracks} rows={releases.length} chosen={chosen} />
        <ol aria-label="Releases">
          {releases.map((release) => (
            <li
              key={release.name}
              style={{ height: ROW }}
              className={sources.has(release.name) ? 'source' : undefined}
              onPointerEnter={() => setPointed(release.name)}
              onFocus={() => setPointed(release.name)}
            >
              <Link
                href={address.with({ channel: channel.name, version: release.version })}
                aria-current={release.name === current}
              >
                {release.version}
              </Link>
              {release.name === channel.head && <span className="badge info">Head</span>}
              {release.deprecation && (
                <span className="badge warn" title={release.deprecation}>
                  Deprecated
                </span>
              )}
              {running.has(release.name) && (
                <span className="badge good">In {listOf(running.get(release.name) ?? [], { limit: 2 })}</span>
              )}
              <small>{edgesInWords(release, versions)}</small>
            </li>
          ))}
        </ol>
      </div>
    </Panel>
  );
}

function edgesInWords({ upgradesFrom }: Release, versions: Map<string, string>): string {
  const from = (isSkip: boolean) =>
    upgradesFrom.flatMap(({ name, edge }) =>
      (edge !== 'replaces') === isSkip ? (versions.get(name) ?? name) : [],
    );
  const [replaced, skipped] = [from(false), from(true)];
  const skips = skipped.length > 3 ? countOf(skipped.length, 'release') : listOf(skipped);
  return [replaced.length > 0 && `replaces ${listOf(replaced)}`, skips && `skips ${skips}`]
    .filter(Boolean)
    .join(', ');
}

function Drawing({ tracks, rows, chosen }: { tracks: Track[]; rows: number; chosen: number }) {
  // Room for a few lanes is always kept, so that the rows stay still as the pointer moves.
  const spine = MARGIN + LANE * Math.max(3, ...tracks.map(({ lane }) => lane));
  const reached = new Set(tracks.flatMap(({ to, from }) => (to === chosen ? from : [])));
  const chosenOnTop = tracks.toSorted((a, b) => Number(a.to === chosen) - Number(b.to === chosen));
  return (
    <svg width={spine + MARGIN} height={rows * ROW} aria-hidden="true">
      {chosenOnTop.map((track) => (
        <path
          key={`${track.to} ${track.isSkip}`}
          className={`${track.isSkip ? 'skip' : ''} ${track.to === chosen ? 'chosen' : ''}`}
          d={pathOf(track, spine)}
        />
      ))}
      {Array.from({ length: rows }, (_, row) => (
        <circle
          key={row}
          className={row === chosen ? 'chosen' : reached.has(row) ? 'source' : undefined}
          cx={spine}
          cy={middleOf(row)}
          r={row === chosen ? 6 : 4.5}
        />
      ))}
    </svg>
  );
}

const middleOf = (row: number) => (row + 0.5) * ROW;

/** A line down the lane, and a bend from it to each of its releases. */
function pathOf(track: Track, spine: number): string {
  const { top, bottom } = spanOf(track);
  if (track.lane === 0) return `M${spine} ${middleOf(top)}V${middleOf(bottom)}`;
  const x = spine - track.lane * LANE;
  const bends = [track.to, ...track.from].map((row) => {
    const y = middleOf(row);
    return `M${x} ${y + (row === top ? BEND : -BEND)}Q${x} ${y} ${x + BEND} ${y}H${spine}`;
  });
  return `M${x} ${middleOf(top) + BEND}V${middleOf(bottom) - BEND}${bends.join('')}`;
}
