import fc from 'fast-check';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { digestOf } from '../../src/catalog/digest.ts';
import { withoutCrdDescriptions, withoutSchemas } from '../../src/catalog/documents/abridge.ts';
import { parseDocument, parseFile } from '../../src/catalog/documents/parse.ts';
import { DocumentSplitter } from '../../src/catalog/documents/split.ts';
import { MAX_DOCUMENT_BYTES, MAX_DOCUMENT_VALUES } from '../../src/catalog/limits.ts';
import { describeProblem, problemOf } from '../../src/catalog/problem.ts';

const fields = (text, abridge?) => [...parseFile('f', Buffer.from(text), abridge)];
const values = (text, abridge?): any[] => fields(text, abridge).map(({ value }) => value);

function fault(text, abridge?) {
  try {
    return values(text, abridge);
  } catch (error) {
    return describeProblem(problemOf(error));
  }
}

test.each([
  ['[yes, On, y, NO, off, tRue]', [true, true, true, false, false, 'tRue']],
  ['[0644, 0o644, 0x1F, 0b11, 1_000, -1.5e3, 089, .5]', [420, 420, 31, 3, 1000, -1500, 89, 0.5]],
  ['[2020-01-02, 12:30, =, 1e999, 1.2.3, _1]', ['2020-01-02', '12:30', '=', '1e999', '1.2.3', '_1']],
  ['[~, null, "null", !!str 1, !!float 2, !!binary aGk=]', [null, null, 'null', '1', 2, 'hi']],
  ['{k: 1, k: 2}', { k: 2 }],
  [
    '[&m {p: 1, q: 1}, {<<: *m, q: 2}]',
    [
      { p: 1, q: 1 },
      { p: 1, q: 2 },
    ],
  ],
])('YAML reads %s as Kubernetes does', (text, expected) => {
  expect(values(`a: ${text}`)).toEqual([{ a: expected }]);
});

test('an alias gives a copy, so that changing one place leaves the other', () => {
  const [{ a, b }] = values('a: &m {p: 1}\nb: *m');
  expect(b).toEqual(a);
  expect(b).not.toBe(a);
});

test('a field matches in any case, and keeps the text of a number', () => {
  for (const text of ['Name: 4.10', '{"Name": 4.10}'])
    expect(fields(text)[0]?.get('name').text()).toBe('4.10');
});

const two = 'a: é\ntext: |\n  --- inside\n---\nb: 2\n';
test.each([
  ['plain', two],
  ['with a byte-order mark', `\uFEFF${two}`],
  ['with CRLF', two.replaceAll('\n', '\r\n')],
  ['with CR', two.replaceAll('\n', '\r')],
  ['as UTF-16', Buffer.from(`\uFEFF${two}`, 'utf16le')],
  ['as big-endian UTF-16', Buffer.from(`\uFEFF${two}`, 'utf16le').swap16()],
  ['with directives and empty documents', `%YAML 1.1\n---\n# none\n--- # first\n${two}...\n---\n`],
  ['as joined JSON files', '\uFEFF{"a":"é","text":"--- inside\\n"}\r\n\uFEFF{\n"b": 2}'],
  ['as a JSON list', '[{"a":"é","text":"--- inside\\n"}, {"b": 2}]'],
  ['as JSON and flow style in YAML', '{"a":"é","text":"--- inside\\n"}\n---\n{b: 2}'],
])('a file %s gives the same documents', (_, text) => {
  expect(values(text)).toEqual([{ a: 'é', text: '--- inside\n' }, { b: 2 }]);
});

const laughs = Array.from({ length: 30 }, (_, n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}, *a${n}]`);
test.each([
  ['f:4: This is not valid YAML: bad indentation', 'a: 1\n---\nb: 1\n  c: 2\n'],
  ['Replace its non-breaking spaces', 'a: 1\nb:\u00A02\nc: 3\n'],
  ['remove the comments', '# a\n{"a": 1}\n{"b": 1}'],
  ['Remove the Markdown fence', '```yaml\na: 1\n```\n'],
  ['f:4: This is not valid JSON: Expected double-quoted', '{"a": 1}\n\n{"a": 1,\n}'],
  ["f:3: This is not valid JSON: Unexpected token 'o'", '{"a": 1,\n"b":\n oops,\n"c": 1}'],
  ['f:2: This is not valid JSON', '{"a": 1,\n"b": [\n'],
  ['f:2: This is not UTF-8 text', Buffer.from('a: 1\nb: é\n', 'latin1')],
  ['UTF-16 without a byte-order mark', Buffer.from(two, 'utf16le')],
  ['UTF-16 without a byte-order mark', Buffer.from('{"a": 1}', 'utf16le').swap16()],
  ['Aliases expand the document', ['a0: &a0 x', ...laughs].join('\n')],
  ['nests deeper', `# ${'room '.repeat(100)}\na: &a [*a]`],
  ['nests deeper', `a: ${'['.repeat(9000)}`],
  ['nests deeper', '{"a":'.repeat(9000)],
  [`more than ${MAX_DOCUMENT_VALUES} values`, `{"a": [${'0,'.repeat(MAX_DOCUMENT_VALUES)}0]}`],
  [`more than ${MAX_DOCUMENT_VALUES} values`, `a: [${'0,'.repeat(MAX_DOCUMENT_VALUES)}0]`],
  ['larger than the limit of 24 MiB', `a: ${'x'.repeat(MAX_DOCUMENT_BYTES)}`],
])('rejection: %s', (message, text) => {
  expect(fault(text)).toContain(message);
});

test.each([
  [1, '// a\n{"a":1}\n{"b":1}'],
  [1, '/* a: b */\n{"a": 1}'],
  [2, '{"a":1}\n// a\n{"b":1}'],
  [2, '{"a":1}\n// a: b'],
  [1, '{"a":1} // a'],
  [2, '{\n  // "a": 1,\n  "b": 2}'],
  [2, '{\n  "a": 1, # it is 5" long }\n  "b": 2}'],
  [3, '{"a": [\n1,\n// b\n2]}'],
])('a comment in JSON is named, at line %i of %j', (line, text) => {
  const reading = () => [...parseFile('f.json', Buffer.from(text))];
  const message = 'This is a comment, which JSON does not allow. Remove it.';
  expect(reading).toThrow(expect.objectContaining({ message, place: { file: 'f.json', line } }));
});

test('a field that every object inherits is absent', () => {
  expect(fields('a: 1')[0].get('constructor').isPresent).toBe(false);
});

const words = fc.oneof(
  fc.string(),
  fc.constantFrom('\n---\n', '"}', '\\', 'é😀', 'on', '0644', 'openAPIV3Schema:\n a'),
);
const { record } = fc.letrec((tie) => ({
  record: fc.dictionary(
    fc.constantFrom('a', 'b', 'c', 'openAPIV3Schema'),
    fc.oneof({ maxDepth: 4 }, fc.integer(), words, tie('record'), fc.array(tie('record'), { maxLength: 2 })),
    { noNullPrototype: true, minKeys: 1 },
  ),
}));
const asYaml = (value) => stringify(value, { compat: 'yaml-1.1' });

test('documents come back whole, in any format and however the file is cut into chunks', () => {
  const property = fc.property(
    fc.array(record),
    fc.boolean(),
    fc.integer({ min: 2, max: 99 }),
    (all, isJson, size) => {
      const texts = all.map((value) => (isJson ? JSON.stringify(value, null, 1) : `---\n${asYaml(value)}`));
      const bytes = Buffer.from(texts.join(''));
      const splitter = new DocumentSplitter('f');
      const found: unknown[] = [];
      for (let at = 0; at < bytes.length; at += size) {
        for (const raw of splitter.push(bytes.subarray(at, at + size), at + size >= bytes.length)) {
          expect(bytes.subarray(raw.offset, raw.offset + raw.bytes.length).equals(raw.bytes)).toBe(true);
          found.push(...parseDocument(raw).map(({ value }) => value));
        }
      }
      expect(found).toEqual(all);
    },
  );
  fc.assert(property, { seed: 1 });
});

test('leaving out schemas changes no key or number outside them', () => {
  const outside = (text, abridge?) =>
    JSON.stringify(values(text, abridge), (key, value) =>
      key === 'openAPIV3Schema' || typeof value === 'string' ? 0 : value,
    );
  fc.assert(
    fc.property(record, (value) => {
      expect(outside(asYaml(value), withoutSchemas)).toBe(outside(asYaml(value)));
    }),
    { seed: 2, numRuns: 300 },
  );
  expect(withoutSchemas('- s:\n    openAPIV3Schema:\n      a: 1\n# c\n\n      b: 2\n  name: v1\n')).toBe(
    '- s:\n    openAPIV3Schema:\n  name: v1\n',
  );
});

test.each(['\n', '\r\n'])("descriptions of CRDs are left out of a bundle's metadata alone", (newline) => {
  const value = { crdDescriptions: { owned: [{ kind: 'Widget' }] }, minKubeVersion: '1.30.0' };
  const properties = ['before', 'olm.csv.metadata', 'after'].map((type) => ({
    type,
    value: structuredClone(value),
  }));
  const [read] = values(asYaml({ properties }).replaceAll('\n', newline), withoutCrdDescriptions);
  expect(read.properties.map((property) => property.value)).toEqual([
    value,
    { ...value, crdDescriptions: null },
    value,
  ]);
});

test('an anchor or a fault after a schema is read from the whole text', () => {
  const start = 'a:\n  openAPIV3Schema:\n    b: &b 1\n';
  expect(values(`${start}c: *b`, withoutSchemas)[0].c).toBe(1);
  expect(fault(`${start}c: *d`, withoutSchemas)).toContain('f:4: ');
});

test('a digest follows content, and not the order of manifests or keys', () => {
  const digest = digestOf([{ a: 1, b: { c: [1, 2], d: 2 } }, { e: 1 }]);
  expect(digest).toMatch(/^sha256:[\da-f]{64}$/);
  expect(digestOf([{ e: 1 }, { b: { d: 2, c: [1, 2] }, a: 1 }])).toBe(digest);
  expect(digestOf([{ a: 1, b: { c: [2, 1], d: 2 } }, { e: 1 }])).not.toBe(digest);
});
