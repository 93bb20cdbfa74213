const NANOSECONDS: Record<string, number> = {
  ns: 1,
  us: 1e3,
  ms: 1e6,
  s: 1e9,
  m: 6e10,
  h: 3.6e12,
  d: 8.64e13,
};
const TERM = /(\d+(?:\.\d*)?|\.\d+)(ms|us|ns|[dhms])/gy;

/** Reads a duration such as `1h30m`. The syntax is Go's, without a sign and with the unit `d`. */
export function parseDuration(text: string, unit: 'ms' | 'ns' = 'ms'): number | undefined {
  if (text === '0') return 0;
  // Go also spells microseconds with the micro sign or the Greek mu.
  const terms = [...text.replace(/[\u00b5\u03bc]/g, 'u').matchAll(TERM)];
  if (terms.length === 0 || terms.map(([term]) => term).join('').length !== text.length) return undefined;
  const total = terms.reduce((sum, [, count, of = '']) => sum + Number(count) * (NANOSECONDS[of] ?? 0), 0);
  return unit === 'ns' ? total : total / 1e6;
}

/** For a field whose syntax the API server has already validated. */
export const millisecondsOf = (duration: string): number => parseDuration(duration) ?? 0;

/** Formats an age in its largest unit, as kubectl does. */
export function ageOf(time: string | undefined, now = Date.now()): string {
  const seconds = Math.max(0, (now - Date.parse(time ?? '')) / 1000);
  if (Number.isNaN(seconds)) return '-';
  const [unit, size] = Object.entries({ d: 86_400, h: 3600, m: 60 }).find(
    ([, length]) => seconds >= 2 * length,
  ) ?? ['s', 1];
  return `${Math.floor(seconds / size)}${unit}`;
}
