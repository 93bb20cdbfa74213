const UNITS: Record<string, number> = { h: 3_600_000, m: 60_000, s: 1000 };

/** Of a duration such as `1h30m`, whose form the API server has already checked. */
export function millisecondsOf(duration: string): number {
  return [...duration.matchAll(/(\d+)([hms])/g)].reduce(
    (sum, [, count, unit = '']) => sum + Number(count) * (UNITS[unit] ?? 0),
    0,
  );
}
