const UNITS: Record<string, number> = {
  d: 86_400_000,
  h: 3_600_000,
  m: 60_000,
  s: 1000,
  ms: 1,
  us: 1e-3,
  ns: 1e-6,
};
const TERM = /(\d+(?:\.\d*)?|\.\d+)(ms|us|ns|[dhms])/gy;

/** Gives the milliseconds of a duration such as `1h30m`. The syntax is Go's, without a sign and with the unit `d`. */
export function parseDuration(text: string): number | undefined {
  if (text === '0') return 0;
  // Go also spells microseconds with the micro sign or the Greek mu.
  const terms = [...text.replace(/[\u00b5\u03bc]/g, 'u').matchAll(TERM)];
  if (terms.length === 0 || terms.map(([term]) => term).join('').length !== text.length) return undefined;
  return terms.reduce((sum, [, count, unit = '']) => sum + Number(count) * (UNITS[unit] ?? 0), 0);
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
