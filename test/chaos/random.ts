import { createHash } from 'node:crypto';

/** The same seed gives the same throws. */
export function seededRandom(seed: string) {
  let throws = 0;
  const fraction = () => createHash('sha256').update(`${seed} ${throws++}`).digest().readUInt32BE() / 2 ** 32;
  const between = (least, most) => least + Math.floor(fraction() * (most - least + 1));
  const oneOf = (items) => items[between(0, items.length - 1)];
  return {
    between,
    oneOf,
    chance: (odds) => fraction() < odds,
    /** One of the keys, each as often as its value says. */
    weighted: (weights) =>
      oneOf(Object.entries<number>(weights).flatMap(([key, weight]) => Array(weight).fill(key))),
  };
}
