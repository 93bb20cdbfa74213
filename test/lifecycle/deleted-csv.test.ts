import { expect, test } from 'vitest';
import { outcomeOfDeletion } from '../../src/lifecycle/deleted-csv.ts';

const byHand = {
  isNamespaceGoing: false,
  isRestored: false,
  isRecorded: false,
  isSubscribed: false,
  isReinstallable: false,
  hasOtherVersion: false,
  isOrphaned: false,
  mayOrphan: true,
};
const subscribed = { isSubscribed: true, isReinstallable: true };

test.each([
  ['after its Subscription', {}, 'Remove'],
  ['under its Subscription', subscribed, 'Reinstall'],
  ['with --cascade=orphan under its Subscription', { ...subscribed, isOrphaned: true }, 'Reinstall'],
  ['before a Subscription that goes in the middle of the reinstall', { isRecorded: true }, 'Reinstall'],
  ['under a Subscription, but applied by hand', { isSubscribed: true }, 'Retire'],
  ['halfway through an upgrade', { ...subscribed, hasOtherVersion: true }, 'Retire'],
  ['and overtaken by an upgrade', { isRecorded: true, hasOtherVersion: true }, 'Retire'],
  ['with --cascade=orphan', { isOrphaned: true }, 'Orphan'],
  ['with --cascade=orphan by a team', { isOrphaned: true, mayOrphan: false }, 'Remove'],
  ['with its namespace', { ...subscribed, isRecorded: true, isNamespaceGoing: true }, 'Remove'],
  ['from a backup', { ...subscribed, isRestored: true }, 'Orphan'],
])('a CSV that is deleted %s', (_, facts, fate) => {
  expect(outcomeOfDeletion({ ...byHand, ...facts })).toBe(fate);
});
