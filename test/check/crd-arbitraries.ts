// Random schemas that the API server accepts, each with random values that often fit it.
// None has a fractional `multipleOf`, which the API server rounds when the value is whole.
import fc from 'fast-check';
import { integer, list, object, OPEN, ruled, string } from './crd-fixtures.ts';

const NAMES = ['a', 'b-c', 'namespace'];
const TEXTS = ['', 'a', 'AB', 'abc', 'é😀', 'a\n', '10%'];
const NUMBERS = [-1, 0, 1, 2, 3, 6, 1.5, 2 ** 31];
const FORMATTED = {
  byte: ['YQ==', 'YQ', '', '!'],
  cidr: ['10.0.0.0/8', '010.0.0.0/8', '::/129', '10.0.0.0'],
  date: ['2024-02-29', '2023-02-29', '2024-1-1'],
  'date-time': ['2024-01-01T10:00:00Z', '2024-01-01t10:00:00.5+01:00', '2024-01-01T24:00:00Z', '2024-01-01'],
  duration: ['1h30m', '3 days', '5', '0', 'soon'],
  email: ['a@example.com', 'A <a@example.com>', 'a'],
  hostname: ['example.com', 'a', '-a', 'a b'],
  ipv4: ['10.0.0.1', '010.0.0.1', '256.0.0.1', '::1'],
  ipv6: ['::1', '10.0.0.1', ':::'],
  mac: ['00:11:22:33:44:55', '00:11'],
  uri: ['https://example.com/a', '/a', 'a/b', ''],
  uuid: ['123e4567-e89b-12d3-a456-426614174000', '123E4567E89B12D3A456426614174000', '123'],
  unheard: ['anything'],
};

const pick = (...choices) => fc.constantFrom(...choices);
const some = (shape) => fc.record(shape, { requiredKeys: [], noNullPrototype: true });
const mostly = (usual, rare, weight = 7) =>
  fc.oneof({ arbitrary: usual, weight }, { arbitrary: rare, weight: 1 });
const variants = (base, ...extras) => pick({}, ...extras).map((extra) => ({ ...base, ...extra }));
const rule = (text) => ruled({}, text);
const INT_OR_STRING = { 'x-kubernetes-int-or-string': true };

const leaves = fc.oneof(
  variants(
    { ...string, maxLength: 8 },
    { minLength: 2 },
    { maxLength: 2 },
    { enum: ['a', 'AB'] },
    { default: 'a' },
    { pattern: '(?i)^[a-c]+$' },
    { pattern: '^\\pL' },
    { not: { enum: ['a'] } },
    rule('self.size() == 2 || self.lowerAscii().startsWith("a")'),
    rule('self.matches("^[a-z]*$") && self.replace("b", "") + "x" != "acx"'),
  ),
  variants(
    integer,
    { minimum: 1 },
    { maximum: 2 },
    { minimum: 1, exclusiveMinimum: true },
    { maximum: 3, exclusiveMaximum: true },
    { multipleOf: 3 },
    { format: 'int32' },
    { default: 2 },
    rule('6 / self > 1'),
  ),
  variants({ type: 'number' }, { multipleOf: 1 }, { maximum: 1.5 }, rule('self * 2.0 > 2.5')),
  variants(
    INT_OR_STRING,
    { anyOf: [integer, string], pattern: '%$' },
    rule('type(self) == int ? self > 1 : self == "10%"'),
  ),
  pick(...Object.keys(FORMATTED)).map((format) => ({ ...string, format })),
  pick(
    { type: 'boolean' },
    OPEN,
    object({}, { additionalProperties: true }),
    object({}, { ...OPEN, 'x-kubernetes-embedded-resource': true }),
    object({ a: string }, { 'x-kubernetes-embedded-resource': true }),
    list(integer, { 'x-kubernetes-list-type': 'set' }),
    list(object({ a: { ...integer, default: 1 }, 'b-c': string }), {
      'x-kubernetes-list-type': 'map',
      'x-kubernetes-list-map-keys': ['a'],
    }),
    ruled(list(integer, { maxItems: 4 }), 'self.all(n, n > 0) && self[0] < 3'),
    ruled(
      object({ a: integer, 'b-c': integer, namespace: integer }),
      'self.a <= self.b__dash__c || has(self.__namespace__)',
    ),
    ruled(object({ a: { ...integer, nullable: true } }), 'has(self.a)'),
    ruled(
      { ...string, format: 'date-time', enum: ['2024-01-01T10:00:00Z'] },
      'self > timestamp("2020-01-01T00:00:00Z")',
    ),
    ruled({ ...string, format: 'duration', enum: ['1h30m', '0'] }, 'self > duration("1h")'),
  ),
);

export function schemas(depth = 2) {
  const nested = () => {
    const child = schemas(depth - 1);
    const fields = fc
      .tuple(child, child, child)
      .map((all) => Object.fromEntries(all.map((each, at) => [NAMES[at], each])));
    const subset = fc.tuple(fields, fc.subarray(NAMES, { minLength: 1 }));
    const extras = variants(
      {},
      OPEN,
      { required: ['a'] },
      { minProperties: 2 },
      { oneOf: [{ required: ['a'] }, { required: ['b-c'] }] },
    );
    return fc.oneof(
      fc
        .tuple(subset, extras)
        .map(([[all, names], rest]) =>
          object(Object.fromEntries(names.map((name) => [name, all[name]])), rest),
        ),
      child.map((values) => ({ type: 'object', additionalProperties: values, maxProperties: 3 })),
      fc
        .tuple(child, variants({ maxItems: 3 }, OPEN, { minItems: 1 }))
        .map(([items, rest]) => list(items, rest)),
    );
  };
  const plain = depth === 0 ? leaves : fc.oneof(leaves, nested());
  return mostly(
    plain,
    plain.map((schema) => ({ ...schema, nullable: true })),
  );
}

const anything = pick(null, true, 1, 'a', [], [{ x: 1 }], {}, { x: { y: null } });

export function valuesFor(schema) {
  return mostly(fitting(schema), anything);
}

function fitting(schema) {
  const { type, format, items, properties = {}, additionalProperties: values } = schema;
  if (type === 'string') return pick(...(FORMATTED[format] ?? TEXTS));
  if (type === 'integer' || type === 'number') return pick(...NUMBERS);
  if (type === 'array') return fc.array(valuesFor(items), { maxLength: 3 });
  if (type !== 'object') return schema['x-kubernetes-int-or-string'] ? pick(...NUMBERS, ...TEXTS) : anything;

  const fields = Object.fromEntries(
    Object.entries(properties).map(([name, field]) => [name, valuesFor(field)]),
  );
  const rest = some({ ...fields, extra: values?.type ? valuesFor(values) : anything });
  if (!schema['x-kubernetes-embedded-resource']) return rest;
  const resource = mostly(
    pick({ apiVersion: 'v1', kind: 'Pod', metadata: { name: 'p', odd: 1 } }),
    pick({ kind: 'Pod' }),
  );
  return fc.tuple(rest, resource).map(([a, b]) => ({ ...a, ...b }));
}

/** The schema with one keyword dropped, or with another schema's keywords added, at any depth. */
export function editsOf(schema) {
  const below = (key) => editsOf(schema[key]).map((edited) => ({ ...schema, [key]: edited }));
  const without = (record) =>
    pick(...Object.keys(record)).map((key) =>
      Object.fromEntries(Object.entries(record).filter(([name]) => name !== key)),
    );
  const { properties = {} } = schema;
  const withField = (name, field) =>
    field.map((each) => ({ ...schema, properties: { ...properties, [name]: each } }));
  return fc.oneof(
    without(schema),
    leaves.map((other) => ({ ...other, ...schema })),
    leaves.map((other) => ({ ...schema, ...other, type: schema.type })),
    pick({ nullable: true }, OPEN, { additionalProperties: true }).map((extra) => ({ ...schema, ...extra })),
    withField('extra', leaves),
    ...['items', 'additionalProperties'].filter((key) => schema[key]?.type).map(below),
    ...Object.entries(properties).map(([name, field]) => withField(name, editsOf(field))),
  );
}
