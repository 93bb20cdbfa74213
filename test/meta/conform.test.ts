import { expect, test } from 'vitest';
import { conform } from '../../src/meta/conform.ts';

const text = { type: 'string' };
const definitions = {
  Port: {
    type: 'object',
    properties: { port: { type: 'integer' }, protocol: { type: 'string', default: 'TCP' }, name: text },
  },
};
const schema = {
  type: 'object',
  required: ['hostName', 'args', 'open'],
  properties: {
    hostName: text,
    enabled: { type: 'boolean' },
    replicas: { type: 'integer', default: 1 },
    port: { type: 'integer', minimum: 1, default: 443 },
    args: { type: 'array', items: text },
    enum: { type: 'array', items: {} },
    labels: { type: 'object', additionalProperties: text },
    open: {
      type: 'object',
      properties: { known: text },
      required: ['known'],
      'x-kubernetes-preserve-unknown-fields': true,
    },
    ports: {
      type: 'array',
      items: { allOf: [{ $ref: '#/components/schemas/Port' }] },
      'x-kubernetes-list-map-keys': ['port', 'protocol'],
    },
  },
};

test.for<any>([
  ['a null field goes', { hostName: null, args: null }, {}],
  [
    'a null in a map or list of text is empty',
    { labels: { a: null }, args: [null] },
    { labels: { a: '' }, args: [''] },
  ],
  ['a null among objects goes', { ports: [null] }, { ports: [] }],
  ['a null among any values stays', { enum: ['a', null] }, { enum: ['a', null] }],
  [
    'missing quotes are added',
    { hostName: 1, labels: { a: true }, args: [1.5] },
    { hostName: '1', labels: { a: 'true' }, args: ['1.5'] },
  ],
  ['needless quotes are removed', { enabled: 'false', replicas: '3' }, { enabled: false, replicas: 3 }],
  [
    'what is ambiguous is left for validation',
    { enabled: 'y', replicas: '0644', args: 'a' },
    { enabled: 'y', replicas: '0644', args: 'a' },
  ],
  ['zero is absent only where it is out of range', { port: 0, replicas: 0 }, { replicas: 0 }],
  ['a miscased name is put right', { HOSTNAME: 'a' }, { hostName: 'a' }],
  ['the right spelling wins over a miscased one', { hostName: 'a', hostname: 'b' }, { hostName: 'a' }],
  [
    'an open object keeps unknown fields',
    { open: { known: 1, other: 2 } },
    { open: { known: '1', other: 2 } },
  ],
  [
    'the last item with a key wins, defaults counted',
    {
      ports: [
        { port: 1, name: 'a' },
        { port: 1, protocol: 'UDP' },
        { port: 1, protocol: 'TCP' },
      ],
    },
    {
      ports: [
        { port: 1, protocol: 'TCP' },
        { port: 1, protocol: 'UDP' },
      ],
    },
  ],
])('%s', ([, value, expected]) => {
  expect(conform(value, schema, { definitions }).value).toEqual(expected);
});

test('an embedded resource keeps its type and all its metadata', () => {
  const metadata = { type: 'object', properties: { name: { type: 'string' } } };
  const resource = { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'a', labels: { b: 'c' } } };
  const embedded = { type: 'object', properties: { metadata }, 'x-kubernetes-embedded-resource': true };
  expect(conform({ ...resource, stray: 1 }, embedded)).toEqual({ value: resource, dropped: ['stray'] });
});

test('unknown fields are dropped and listed, whatever their name', () => {
  const value = JSON.parse(
    '{"constructor": 1, "__proto__": {"a": 1}, "ports": [{"port": 1, "colour": "red"}]}',
  );
  expect(conform(value, schema, { definitions })).toEqual({
    value: { ports: [{ port: 1 }] },
    dropped: ['constructor', '__proto__', 'ports[0].colour'],
  });
});

test('required fields are filled on request, at any depth', () => {
  expect(conform({}, schema, { fillRequired: true }).value).toEqual({
    hostName: '',
    args: [],
    open: { known: '' },
  });
});
