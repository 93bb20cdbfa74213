// One line of a .gitignore. It is not made into a regular expression, which a few stars could keep busy for ever.

/** A test for one item, or `ANY` for a run of any items. */
type Step<Item> = ((item: Item) => boolean) | typeof ANY;

const ANY = Symbol('any');
/** An escape, a set in brackets that may lack its end, or one character. */
const TOKEN = /\\.?|\[[!^]?\]?(?:\[:\w+:\]|\\.?|[^\]\\])*\]?|./gsu;
const SET = /^\[([!^]?)(.+)\]$/su;
const MEMBER = /\[:(\w+):\]|\\?(.)(?:-\\?(.))?/gsu;
const NAMED_SETS = new Map(
  Object.entries({
    alnum: /[a-z\d]/i,
    alpha: /[a-z]/i,
    blank: /[ \t]/,
    cntrl: /\p{Cc}/u,
    digit: /\d/,
    graph: /[!-~]/,
    lower: /[a-z]/,
    print: /[ -~]/,
    punct: /(?![a-z\d])[!-~]/i,
    space: /[ \t\n\r]/,
    upper: /[A-Z]/,
    xdigit: /[a-f\d]/i,
  }),
);

/** Gives whether the line names a path, or a folder that the path is in. A folder's path ends in a slash. */
export function ignorePattern(line: string): (path: string) => boolean {
  const tokens: string[] = line.match(TOKEN) ?? [];
  while (tokens.at(-1) === ' ') tokens.pop();
  const names: string[][] = [[]];
  for (const token of tokens) {
    if (token === '/') names.push([]);
    else names.at(-1)?.push(token);
  }
  const isForFolders = names.at(-1)?.length === 0;
  if (isForFolders) names.pop();
  const isAnchored = names.length > 1;
  if (names[0]?.length === 0) names.shift();
  if (names.length === 0) return () => false;

  const steps: Step<string>[] = [
    ...(isAnchored ? [] : ([ANY] as const)),
    ...names.map((name, at) => (name.join('') === '**' && at < names.length - 1 ? ANY : nameStep(name))),
    // Something follows a folder's name, if only the empty name after its slash.
    ...(isForFolders ? [() => true] : []),
    ANY,
  ];
  return (path) => fits(path.split('/'), steps);
}

function nameStep(tokens: string[]): Step<string> {
  const steps = tokens.map(characterStep);
  return (name) => name !== '' && fits(Array.from(name), steps);
}

function characterStep(token: string): Step<string> {
  if (token === '*') return ANY;
  if (token === '?') return () => true;
  if (!token.startsWith('[')) {
    const literal = token.replace(/^\\/, '');
    return (character) => character === literal;
  }
  const [, negation, listed = ''] = SET.exec(token) ?? [];
  const members = [...listed.matchAll(MEMBER)];
  return (character) =>
    members.some(([, name, from = '', to = from]) =>
      name ? NAMED_SETS.get(name)?.test(character) : from <= character && character <= to,
    ) !== Boolean(negation);
}

/** After a mismatch, only the latest run need take one more item. */
function fits<Item>(items: Item[], steps: Step<Item>[]): boolean {
  let run: { next: number; end: number } | undefined;
  let next = 0;
  for (let at = 0; at < items.length;) {
    const step = steps[next];
    if (step === ANY) run = { next: ++next, end: at };
    else if (step?.(items[at] as Item)) [at, next] = [at + 1, next + 1];
    else if (run) [at, next] = [++run.end, run.next];
    else return false;
  }
  while (steps[next] === ANY) next++;
  return next === steps.length;
}
