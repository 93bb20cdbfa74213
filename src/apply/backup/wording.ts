// What Events and conditions say of backups.
import { countOf } from '../../text/prose.ts';
import type { Saved } from './store.ts';

export function describeSize(bytes: number): string {
  const [unit, size] = Object.entries({ MiB: 2 ** 20, KiB: 2 ** 10 }).find(([, one]) => bytes >= one) ?? [
    'B',
    1,
  ];
  return `${Number((bytes / size).toFixed(1))} ${unit}`;
}

export function describeSaved({ name, count, omitted, limit }: Saved): string {
  const saved = `Backup ${name} contains ${countOf(count, 'object')}: see "steward backup show ${name}".`;
  return omitted === 0
    ? saved
    : `${saved} It lacks ${countOf(omitted, 'object')}, which did not fit in the limit of ${describeSize(limit)}.`;
}

export function describeTooLarge(limit: number): string {
  return `The objects do not fit in a backup, whose limit is ${describeSize(limit)} (--backup-limit of "steward run").`;
}

export const BACKUPS_STAY =
  'Any backups stay, and do not expire while no manager runs. See: steward backup list';
