// Version ranges as catalogs write them: the grammar of Go's blang/semver, quirks included. It is not
// npm's. A prerelease is an ordinary version here, so ">=1.0.0 <2.0.0" includes 2.0.0-rc.1.
import { truncate } from '../text/prose.ts';
import { InputError } from './problem.ts';
import { compareVersions, isStrictVersion } from './version.ts';

export interface Range {
  /** False for text that is not a strict version. */
  includes(version: string): boolean;
}

function notARange(range: string, cause: string): InputError {
  return new InputError(
    `"${truncate(range, 100)}" is not a version range: ${cause}. ` +
      'Write comparisons of three-part versions, as in ">=1.2.0 <2.0.0 || 3.x".',
  );
}

type Comparison = [operator: string, version: string];

const OPERATORS = new Map<string, (order: number) => boolean>([
  ['=', (order) => order === 0],
  ['!=', (order) => order !== 0],
  ['>', (order) => order > 0],
  ['>=', (order) => order >= 0],
  ['<', (order) => order < 0],
  ['<=', (order) => order <= 0],
]);

const SYNONYMS = new Map([
  ['', '='],
  ['==', '='],
  ['!', '!='],
]);

export function parseRange(text: string): Range {
  const alternatives = splitAlternatives(text).map((tokens) =>
    tokens.flatMap((token) => testsOf(token, text)),
  );
  return {
    includes: (version) =>
      isStrictVersion(version) && alternatives.some((tests) => tests.every((passes) => passes(version))),
  };
}

function splitAlternatives(text: string): string[][] {
  const tokens = (text.match(/(?:[<>=] *|[^ ])+/g) ?? [])
    .filter((token) => token.length > 1)
    .map((token) => token.replaceAll(' ', ''));
  if (tokens.length === 0) throw notARange(text, 'it names no version');

  const alternatives: string[][] = [[]];
  for (const token of tokens) {
    if (token === '||') alternatives.push([]);
    else alternatives.at(-1)?.push(token);
  }
  if (alternatives.some((alternative) => alternative.length === 0)) {
    throw notARange(text, '"||" needs a comparison on each side');
  }
  return alternatives;
}

function testsOf(token: string, range: string): ((version: string) => boolean)[] {
  const refuse = (cause: string) => notARange(range, `"${truncate(token, 60)}" ${cause}`);
  const start = token.search(/\d/);
  if (start < 0) throw refuse('names no version');

  // Real bundles write "<v1.4.0", which blang refuses.
  const prefix = token.slice(0, start).trim().replace(/v$/, '');
  const written: Comparison = [SYNONYMS.get(prefix) ?? prefix, token.slice(start)];
  const comparisons = token.includes('x') ? expandWildcard(written) : [written];
  if (!comparisons) throw refuse('has an "x", which is read as a wildcard');

  return comparisons.map(([operator, bound]) => {
    const accepts = OPERATORS.get(operator);
    if (!accepts) throw refuse('does not start with =, !=, <, <=, > or >=');
    if (!isStrictVersion(bound)) throw refuse('does not end in a three-part version');
    return (version) => accepts(compareVersions(version, bound));
  });
}

function expandWildcard([operator, pattern]: Comparison): Comparison[] | undefined {
  const zeroed = pattern.replace('.x.x', '.x').replace('.x', '.0');
  const low = zeroed.split('.').length === 2 ? `${zeroed}.0` : zeroed;
  if (operator === '>=' || operator === '<') return [[operator, low]];
  if (!OPERATORS.has(operator)) return [['=', low]];

  const high = versionAfter(pattern, low);
  if (high === undefined) return undefined;
  if (operator === '>') return [['>=', high]];
  if (operator === '<=') return [['<', high]];
  const [from, until] = operator === '=' ? [low, high] : [high, low];
  return [
    ['>=', from],
    ['<', until],
  ];
}

/** The first version that `1.x` or `1.2.x` no longer covers. */
function versionAfter(pattern: string, low: string): string | undefined {
  const written = pattern.split('.');
  if (written.at(-1) !== 'x' || written.length > 3) return undefined;
  const raised = written.length - 2;
  return low
    .split('.')
    .map((part, index) => (index === raised && /^\d+$/.test(part) ? Number(part) + 1 : part))
    .join('.');
}
