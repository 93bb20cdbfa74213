// When a catalog is looked at again.
import type { CatalogSource } from '../../api/catalog-source.ts';
import { kindOfSource } from '../../state/catalogs/source.ts';
import { truncate } from '../../text/prose.ts';

const UNITS: Record<string, number> = {
  h: 3_600_000,
  m: 60_000,
  s: 1000,
  ms: 1,
  us: 1e-3,
  µs: 1e-3,
  ns: 1e-6,
};
const TERM = /(\d+(?:\.\d*)?|\.\d+)(h|ms|m|s|us|µs|ns)/gy;
const SHORTEST_MS = 1000;
const FALLBACK_MS = 15 * 60_000;
/** A server that restarts is noticed at once. This is for one whose content changes while it runs. */
const ADDRESS_MS = 5 * 60_000;

export interface Polling {
  /** In milliseconds. Absent if the catalog is not polled. */
  interval?: number;
  fault?: string;
}

export function pollingOf({ spec }: CatalogSource): Polling {
  const kind = kindOfSource(spec);
  const written = spec.updateStrategy?.registryPoll?.interval;
  if (kind !== 'image' && kind !== 'address') return {};
  if (!written) return kind === 'address' ? { interval: ADDRESS_MS } : {};

  const interval = parseDuration(written.trim());
  if (interval !== undefined) return { interval: Math.max(interval, SHORTEST_MS) };
  return {
    interval: FALLBACK_MS,
    fault:
      `spec.updateStrategy.registryPoll.interval is "${truncate(written, 50)}", which is not a duration, ` +
      'so 15m is used. Write it as in 10m or 1h30m.',
  };
}

/** Go's syntax, without a sign. */
function parseDuration(text: string): number | undefined {
  const terms = [...text.matchAll(TERM)];
  if (terms.length === 0 || terms.map(([term]) => term).join('') !== text) return undefined;
  return terms.reduce((sum, [, count, unit = '']) => sum + Number(count) * (UNITS[unit] ?? 0), 0);
}
