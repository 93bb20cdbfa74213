// When automatic upgrades may begin.
import { Cron } from 'croner';
import type { UpgradeWindow } from '../api/subscription.ts';
import { millisecondsOf } from '../text/duration.ts';
import { messageOf, truncate } from '../text/prose.ts';

/** The time from which an upgrade may begin: `now` if a window is open, and Infinity if none ever opens. */
export function nextOpening(windows: UpgradeWindow[], now: number): number {
  if (windows.length === 0) return now;
  const openings = windows.map((window) => openingOf(window, now));
  return Math.max(
    now,
    Math.min(...openings.map((opening) => (typeof opening === 'number' ? opening : Infinity))),
  );
}

/** Says what is wrong with each window that never opens. */
export function windowFaults(windows: UpgradeWindow[], now: number): string[] {
  return windows.flatMap((window, index) => {
    const opening = openingOf(window, now);
    return typeof opening === 'number' ? [] : `spec.upgradeWindows[${index}] never opens: ${opening}.`;
  });
}

/** The first opening that has not closed yet, or else why there is none. */
function openingOf({ schedule, duration, timeZone = 'UTC' }: UpgradeWindow, now: number): number | string {
  const length = millisecondsOf(duration);
  if (length === 0) return 'its duration is 0. Give one such as 3h';
  try {
    new Intl.DateTimeFormat('en', { timeZone });
  } catch {
    return `"${truncate(timeZone, 60)}" is not a time zone. Give an IANA name such as Europe/Berlin`;
  }
  const advice = 'Give five cron fields, such as "0 2 * * SAT"';
  try {
    const opening = new Cron(schedule, { timezone: timeZone, mode: '5-part' }).nextRun(
      new Date(now - length),
    );
    return opening?.getTime() ?? `no date fits its schedule. ${advice}`;
  } catch (error) {
    return `its schedule is invalid (${truncate(messageOf(error).replace(/^Cron\w*: |\.$/g, ''), 200)}). ${advice}`;
  }
}
