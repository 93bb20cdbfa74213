import { distance } from 'fastest-levenshtein';
import { compareText } from './prose.ts';

const LONGEST_NAME = 253;
/** The edit distance of one typo, such as two letters swapped. */
const SLIP = 2;

/** The name that a misspelling most likely meant, if any is close enough to suggest. */
export function nearest(misspelt: string, names: Iterable<string>): string | undefined {
  if (misspelt === '' || misspelt.length > LONGEST_NAME) return undefined;
  const wanted = misspelt.toLowerCase();
  const tolerance = Math.max(SLIP, Math.floor(wanted.length / 3));
  const ranked = [...names]
    .map((name) => ({ name, edits: distance(wanted, name.toLowerCase()) }))
    .sort((a, b) => a.edits - b.edits || compareText(a.name, b.name));

  // People also drop or add a suffix, as in "kuadrant" for "kuadrant-operator".
  const sharesStem = (name: string) => name.startsWith(`${wanted}-`) || wanted.startsWith(`${name}-`);
  const within = (most: number) => ranked.find(({ edits }) => edits <= most && edits < wanted.length);
  // A long common suffix brings unrelated names within the tolerance, so a stem counts for more than a distant match.
  const match =
    within(SLIP) ?? ranked.find(({ name }) => sharesStem(name.toLowerCase())) ?? within(tolerance);
  return match?.name;
}
