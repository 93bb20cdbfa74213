// Works out, from several samples of a text, which parts of it are random and of what form.
import { createHash } from 'node:crypto';
import { type Generated, generatedPlaceholder } from '../api/bundle-extension.ts';
import type { Path } from '../meta/strings.ts';

interface Sample {
  id: string;
  /** As each rendering gave it. */
  texts: string[];
  isSecret: boolean;
  isBinary?: boolean;
}

export interface Leaf extends Sample {
  /** The index of the object. */
  at: number;
  path: Path;
}

interface Known extends Generated {
  texts: string[];
}

/** The narrowest alphabet comes first, so a wrong guess still gives a value that the source could have generated. */
const ALPHABETS: [Generated['form'], RegExp][] = [
  ['digits', /^\d+$/],
  ['hex', /^[\da-f]+$/],
  ['lower', /^[\da-z]+$/],
  ['letters', /^[A-Za-z]+$/],
  ['alphanumeric', /^[\dA-Za-z]+$/],
];
const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/;
const PRIVATE_KEY = /^-----BEGIN (RSA|EC) PRIVATE KEY-----[^-]+-----END [A-Z ]+-----\n?$/;
/** Password hashes and other keys, which look random but must have a structure. */
const STRUCTURED = /\$2[aby]\$|-----BEGIN /;
const RANDOM_WORD = /([\dA-Za-z]+)/;
const LONGEST = 9999;
/** A random value of this length or more does not turn up by chance. */
const DISTINCTIVE = 4;

/** A template is absent where the text cannot be generated again. `unstored` values are in no Secret. */
export function templatesFor<T extends Sample>(
  samples: T[],
): { templates: Map<T, string | undefined>; unstored: Generated[] } {
  const known: Known[] = [];
  const templates = new Map<T, string | undefined>();
  // Short texts go first, so that a value is seen by itself before it is seen inside a longer text.
  const lengthOf = ({ texts }: Sample) => texts[0]?.length ?? 0;
  for (const sample of samples.toSorted(
    (a, b) => lengthOf(a) - lengthOf(b) || Number(b.isSecret) - Number(a.isSecret),
  )) {
    templates.set(sample, templateOf(sample, known));
  }
  const used = (value: Generated, inSecret: boolean) =>
    [...templates].some(
      ([{ isSecret }, text]) => isSecret === inSecret && text?.includes(generatedPlaceholder(value)),
    );
  return { templates, unstored: known.filter((value) => used(value, false) && !used(value, true)) };
}

function templateOf({ id, texts, isBinary }: Sample, known: Known[]): string | undefined {
  const learn = (value: Known) => (known.push(value), generatedPlaceholder(value));
  if (isBinary)
    return learn({
      id,
      form: 'alphanumeric',
      length: Math.min(Buffer.from(texts[0] ?? '', 'base64').length, LONGEST),
      texts,
    });

  const rest = known.reduceRight(withPlaceholder, texts);
  if (new Set(rest).size === 1) return rest[0];
  const key = PRIVATE_KEY.exec(rest[0] ?? '');
  if (key) return learn({ id, form: key[1] === 'RSA' ? 'rsa' : 'ecdsa', length: 0, texts });
  if (STRUCTURED.test(rest[0] ?? '') || isDerived(rest[0] ?? '', known)) return undefined;
  const whole = formOf(rest);
  if (whole) return learn({ ...whole, id, texts });

  const [parts = [], ...others] = rest.map((text) => text.split(RANDOM_WORD));
  if (others.some(({ length }) => length !== parts.length)) return undefined;
  const pieces = parts.map((part, at) => {
    const words = [part, ...others.map((other) => other[at] ?? '')];
    if (new Set(words).size === 1) return part;
    const form = at % 2 === 1 ? formOf(words) : undefined;
    const same = known.find((value) => value.texts.join() === words.join());
    const place = `${id}/${known.filter((value) => value.id.startsWith(`${id}/`)).length + 1}`;
    return same ? generatedPlaceholder(same) : form && learn({ ...form, id: place, texts: words });
  });
  return pieces.includes(undefined) ? undefined : pieces.join('');
}

/** A short value may turn up in another by chance, so it counts only as a word of its own, and in every sample. */
function withPlaceholder(texts: string[], value: Known): string[] {
  const placeholder = generatedPlaceholder(value);
  const replaced = texts.map((text, at) => {
    const word = value.texts[at] || '\0';
    if (word.length >= DISTINCTIVE || text === word) return text.replaceAll(word, () => placeholder);
    return text
      .split(RANDOM_WORD)
      .map((part) => (part === word ? placeholder : part))
      .join('');
  });
  return replaced.every((text, at) => text !== texts[at]) ? replaced : texts;
}

/** Absent unless the texts are random from end to end. */
function formOf(texts: string[]): Pick<Generated, 'form' | 'length'> | undefined {
  const [first = ''] = texts;
  const { length } = first;
  if (length > LONGEST || texts.some((text) => text.length !== length)) return undefined;
  if (texts.every((text) => UUID.test(text))) return { form: 'uuid', length };
  const form = ALPHABETS.find(([, pattern]) => texts.every((text) => pattern.test(text)))?.[0];
  if (form) return { form, length };

  const isFixedAt = (at: number) => texts.every((text) => text[at] === first[at]);
  const bare = first.replace(/={1,2}$/, '');
  const fixed = Array.from(bare, (_, at) => at).filter(
    (at) => isFixedAt(at) && (isFixedAt(at + 1) || !RANDOM_WORD.test(first[at] ?? '')),
  );
  if (fixed.length > 0) return undefined;
  const isBase64 = length % 4 === 0 && texts.every((text) => /^[\dA-Za-z+/]+={0,2}$/.test(text));
  return isBase64
    ? { form: 'base64', length: Buffer.from(first, 'base64').length }
    : { form: 'alphanumeric', length };
}

/** A hash or an encoding of another random value would no longer match it if it were drawn by itself. */
function isDerived(text: string, known: Known[]): boolean {
  const decoded = (text.match(/[\dA-Za-z+/]{8,}/g) ?? []).map((word) =>
    Buffer.from(word, 'base64').toString('latin1'),
  );
  return known.some(
    ({ texts: [value = ''] }) =>
      (value.length >= DISTINCTIVE && decoded.some((plain) => plain.includes(value))) ||
      ['sha1', 'sha256', 'sha512'].some((hash) =>
        text.includes(createHash(hash).update(value).digest('hex')),
      ),
  );
}
