// Makes inputs by changing valid ones in a few places.
import fc from 'fast-check';

const INHERITED = ['__proto__', 'constructor', 'toString', 'valueOf'];
const NUMBERS = ['undefined', '9007199254740993', '1e999', '-1', '0'];
const CHARACTERS = Array.from('\0\u001b\u00a0\ufeff\ud800é😀\r\n\t ax.-_+*/\\:@=,;!?#%&|~^<>()[]{}"\'');
const ODD_WORDS = [...INHERITED, ...NUMBERS, ...CHARACTERS, '..', '$&'];
const nested = (depth) => Array.from({ length: depth }).reduce((inner) => ({ a: inner }), 1);
const SCALARS = [null, true, false, 0, -1, 1.5, 1e21, '', 'text', '1.0.0', '*', '__proto__', 'constructor'];
const LISTS = [[], [null], [[]], [{}], [1, 'a'], [{ toString: 1 }]];
const MAPS = [{}, { name: null }, { toString: 1 }, nested(100), JSON.parse('{"__proto__": {"polluted": 1}}')];
const ODD_VALUES = [...SCALARS, ...LISTS, ...MAPS];

/** fast-check prefers small numbers, which would keep the changes near the start. */
const place = fc.noBias(fc.nat({ max: 2 ** 20 }));
const few = <T>(edit: fc.Arbitrary<T>) =>
  fc.oneof(fc.array(edit, { minLength: 1, maxLength: 1 }), fc.array(edit, { maxLength: 4 }));
const weighted = <T>(...pairs: [number, T][]) =>
  fc.noBias(fc.oneof(...pairs.map(([weight, value]) => ({ weight, arbitrary: fc.constant(value) }))));

function textEdit(words: string[]): fc.Arbitrary<(text: string) => string> {
  const word = fc.noBias(fc.oneof(fc.constantFrom(...ODD_WORDS), fc.constantFrom('', ...words)));
  // A piece that is repeated to a great length shows up work that grows with the square of it.
  const length = weighted([82, 0], [12, 60], [5, 3000], [1, 200_000]);
  const span = weighted([4, 0], [4, 1], [2, 3], [2, 12], [1, 80], [1, Infinity]);
  return fc
    .tuple(place, span, fc.option(word, { freq: 4 }), length)
    .map(([at, count, given, total]) => (text) => {
      const start = at % (text.length + 1);
      const cut = text.slice(start, start + count);
      const piece = given ?? cut.repeat(2);
      const times = Math.max(1, Math.floor(total / (piece.length || 1)));
      return text.slice(0, start) + piece.repeat(times) + text.slice(start + count);
    });
}

/** `words` are those of the parser's own language. */
export function mutatedText(samples: string[], words: string[] = []) {
  return fc
    .tuple(fc.noBias(fc.constantFrom(...samples)), few(textEdit(words)))
    .map(([sample, edits]) => edits.reduce((text, edit) => edit(text), sample));
}

function placesIn(value): { parent: any; key: string }[] {
  if (typeof value !== 'object' || value === null) return [];
  return Object.keys(value).flatMap((key) => [{ parent: value, key }, ...placesIn(value[key])]);
}

/** An assignment would take `__proto__` for the prototype. */
function put(parent, key, value) {
  const copy = structuredClone(value);
  Object.defineProperty(parent, key, { value: copy, enumerable: true, writable: true, configurable: true });
}

/** Gives a value many siblings like it, each under another name. */
function crowd(parent, key) {
  const value = parent[key];
  for (let count = Math.floor(200_000 / (JSON.stringify(value).length + 8)); count > 0; count--) {
    const named = typeof value?.name === 'string' ? { ...value, name: `${value.name}${count}` } : value;
    put(
      parent,
      Array.isArray(parent) ? parent.length : `n${count}`,
      typeof value === 'string' ? value + count : named,
    );
  }
}

function valueEdit(words: string[]): fc.Arbitrary<(root: unknown) => void> {
  const kind = weighted(
    [50, 'replace'],
    [40, 'reword'],
    [20, 'remove'],
    [20, 'graft'],
    [20, 'add'],
    [1, 'crowd'],
  );
  const odd = fc.noBias(fc.constantFrom(...ODD_VALUES));
  const name = fc.noBias(fc.constantFrom(...INHERITED, ...words));
  return fc
    .tuple(kind, place, place, odd, name, textEdit(words))
    .map(([chosen, at, from, value, word, reword]) => (root) => {
      const places = placesIn(root);
      if (places.length === 0) return;
      const [{ parent, key }, other] = [places[at % places.length], places[from % places.length]];
      const isList = Array.isArray(parent);
      if (chosen === 'remove' && isList) parent.splice(Number(key), 1);
      else if (chosen === 'remove') delete parent[key];
      else if (chosen === 'graft') put(parent, key, other.parent[other.key]);
      else if (chosen === 'crowd') crowd(parent, key);
      else if (chosen === 'add') put(parent, isList ? parent.length : word, parent[key]);
      else
        put(
          parent,
          key,
          chosen === 'reword' && typeof parent[key] === 'string' ? reword(parent[key]) : value,
        );
    });
}

/** The root keeps its type. */
export function mutatedValue(samples: object[], words: string[] = []): fc.Arbitrary<any> {
  return fc.tuple(fc.noBias(fc.constantFrom(...samples)), few(valueEdit(words))).map(([sample, edits]) => {
    const root = JSON.parse(JSON.stringify(sample));
    for (const edit of edits) edit(root);
    return root;
  });
}

export const mutatedJson = (samples: object[], words?: string[]) =>
  mutatedValue(samples, words).map((value) => JSON.stringify(value));

/** Each gives a change to a buffer: a few bytes overwritten, or its end cut off. Half leave it whole. */
export const byteDamage = fc.oneof(
  fc.constant((bytes: Buffer) => bytes),
  few(fc.tuple(place, fc.option(fc.nat(255)))).map((edits) => (bytes: Buffer) => {
    let copy = Buffer.from(bytes);
    for (const [at, byte] of edits) {
      if (byte === null) copy = copy.subarray(0, at % (copy.length + 1));
      else if (copy.length > 0) copy[at % copy.length] = byte;
    }
    return copy;
  }),
);

/** The files, with one of them changed. */
export function mutatedFiles(files: Record<string, string>, change: (text: string) => fc.Arbitrary<string>) {
  const changes = Object.entries(files).map(([path, text]) =>
    change(text).map((changed) => ({ ...files, [path]: changed })),
  );
  return fc.noBias(fc.oneof(...changes));
}
