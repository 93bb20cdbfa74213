import { compareText, listOf } from '../text/prose.ts';
import type { Channel, ChannelEntry } from './model.ts';
import { InputError, type Place } from './problem.ts';

/**
 * A channel's entries, most preferred first: the chain of `replaces` from the head, less the entries
 * that something skips, and then the detached ones. Version numbers play no part.
 */
export function channelOrder(channel: Channel): ChannelEntry[] {
  const skipped = skippedIn(channel.entries);
  return [...chainOf(channel).filter(({ name }) => !skipped.has(name)), ...(channel.detached ?? [])];
}

export function skippedIn(entries: readonly ChannelEntry[]): Set<string> {
  return new Set(entries.flatMap((entry) => entry.skips ?? []));
}

/** Every entry on the chain of `replaces`, head first. */
export function chainOf(channel: Channel, place?: Place): ChannelEntry[] {
  const byName = new Map(channel.entries.map((entry) => [entry.name, entry]));
  const chain = new Set<ChannelEntry>();
  for (
    let entry: ChannelEntry | undefined = headOf(channel, place);
    entry;
    entry = byName.get(entry.replaces ?? '')
  ) {
    if (chain.has(entry)) {
      const walked = [...chain];
      const cycle = walked.slice(walked.indexOf(entry)).map(({ name }) => name);
      throw new InputError(
        `Channel "${channel.name}" has a cycle of "replaces" through ${listOf(cycle)}. ` +
          'Remove the edge that leads from an older bundle to a newer one.',
        place,
      );
    }
    chain.add(entry);
  }
  return [...chain];
}

function headOf({ name, entries }: Channel, place?: Place): ChannelEntry {
  if (entries.length === 0)
    throw new InputError(`Channel "${name}" has no entries. Add one, or remove it.`, place);

  const superseded = skippedIn(entries);
  for (const { replaces } of entries) if (replaces) superseded.add(replaces);
  const heads = entries.filter((entry) => !superseded.has(entry.name));
  const [head] = heads;
  if (!head) {
    throw new InputError(
      `Channel "${name}" has no head: every entry is replaced or skipped, so its edges form a cycle. ` +
        'Remove the edge that leads to the newest bundle.',
      place,
    );
  }
  if (heads.length > 1) {
    const names = heads.map((entry) => entry.name).sort(compareText);
    throw new InputError(
      `Channel "${name}" has ${heads.length} heads: ${listOf(names)}. ` +
        'Name all but the newest in the "replaces" or "skips" of another entry.',
      place,
    );
  }
  return head;
}
