// The sizes and durations among the manager's flags.
import { millisecondsOf } from '../../text/duration.ts';

const LONGEST_RETENTION = millisecondsOf('36500d');

export function parseSize(flag: string, text: string): number {
  const [, count, unit = '', binary] = /^(\d+(?:\.\d+)?) ?([KMGT])(i?)B?$/i.exec(text) ?? [];
  const bytes = Number(count) * (binary ? 1024 : 1000) ** ('KMGT'.indexOf(unit.toUpperCase()) + 1);
  if (bytes > 0) return bytes;
  throw new Error(`${flag} ${text} is not a size. Write it as in 500Mi or 2Gi.`);
}

export function parseRetention(text: string): number {
  const retention = /^(\d+[dhms])+$/.test(text) ? millisecondsOf(text) : 0;
  if (retention > 0 && retention <= LONGEST_RETENTION) return retention;
  throw new Error(
    `--backup-retention ${text} is not a duration from 1s to 36500d. Write it as in 30d or 12h.`,
  );
}
