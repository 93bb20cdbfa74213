const UNITS: Record<string, number> = { d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000 };

/** Of a duration such as `1h30m`, whose form has already been checked. */
export function millisecondsOf(duration: string): number {
  return [...duration.matchAll(/(\d+)([dhms])/g)].reduce(
    (sum, [, count, unit = '']) => sum + Number(count) * (UNITS[unit] ?? 0),
    0,
  );
}

/** In its largest unit, as kubectl gives an age. */
export function ageOf(time: string | undefined, now = Date.now()): string {
  const seconds = Math.max(0, (now - Date.parse(time ?? '')) / 1000);
  if (Number.isNaN(seconds)) return '-';
  const [unit, size] = Object.entries({ d: 86_400, h: 3600, m: 60 }).find(
    ([, length]) => seconds >= 2 * length,
  ) ?? ['s', 1];
  return `${Math.floor(seconds / size)}${unit}`;
}
