import { describe, expect, test } from 'vitest';
import { compareValues, withAdditions } from '../../src/apply/other-writers/additions.ts';
import { resolveEdits } from '../../src/apply/other-writers/policy.ts';
import { locate, ownedPart, toFieldsV1 } from '../../src/meta/field-sets.ts';
import { isWithin, parseSelector } from '../../src/meta/selector.ts';
import { valueAt, withValueAt } from '../../src/meta/strings.ts';
import { keptFieldsOf } from '../../src/state/kept-fields.ts';
import { describeEdits, editsIn } from '../../src/state/other-writers.ts';

const field = (...keys) =>
  JSON.stringify(keys.map((key) => (typeof key === 'string' ? `f:${key}` : `k:${JSON.stringify(key)}`)));
const named = (...names) => names.map((name) => ({ name }));
const words = (text) => text.split(' ');

describe('inside an atomic value', () => {
  test.each([
    ['an appended argument', words('run'), words('run -v'), words('serve'), words('serve -v')],
    ['an argument in the middle', words('a c'), words('a b c'), words('x c d'), words('x b c d')],
    ['a repeated flag', words('-f x'), words('-f x -f y'), words('-g'), words('-g -f y')],
    ['an item that the release now has too', words('a'), words('a b'), words('b a'), words('b a')],
    ['a rewritten command', words('/manager'), words('sleep 9'), words('/manager'), words('/manager')],
    ['a changed argument', words('a=1 b'), words('a=2 b'), words('a=1 b'), words('a=1 b')],
    [
      'a named item in place of another',
      named('vendor'),
      named('mine'),
      named('vendor'),
      named('vendor', 'mine'),
    ],
    [
      'a key of a map',
      { os: 'linux', old: 'x' },
      { os: 'linux', old: 'x', pool: 'a' },
      { os: 'linux' },
      { os: 'linux', pool: 'a' },
    ],
    ['a key that the release now sets too', { a: 1 }, { a: 1, b: 2 }, { a: 1, b: 3 }, { a: 1, b: 3 }],
    [
      'a field of a named item',
      named('v1'),
      [{ name: 'v1', extra: {} }],
      named('v2', 'v1'),
      [{ name: 'v2' }, { name: 'v1', extra: {} }],
    ],
    [
      'a field of an item that the release drops',
      named('v1'),
      [{ name: 'v1', extra: 1 }],
      named('v2'),
      named('v2'),
    ],
    [
      'a key that goes with another type',
      { type: 'string' },
      { type: 'array', items: {} },
      { type: 'string' },
      { type: 'string' },
    ],
    [
      'a key whose type the release changes',
      { type: 'string' },
      { type: 'string', pattern: 'a' },
      { type: 'object' },
      { type: 'object' },
    ],
    ['a key named __proto__', {}, JSON.parse('{"__proto__":1}'), {}, JSON.parse('{"__proto__":1}')],
  ])('%s', (_, before, live, release, expected) => {
    const { added } = compareValues(before, live);
    expect(withAdditions(release, live, (place) => added.includes(place))).toEqual(expected);
  });

  test('what the API server leaves out or fills in is no change', () => {
    expect(
      compareValues([{ ops: ['*'], off: false, none: [] }], [{ ops: ['*'], scope: '*' }]).changed,
    ).toEqual([]);
  });
});

describe('the policy', () => {
  const object = (apiVersion, kind, body) => ({ apiVersion, kind, metadata: { name: 'x' }, ...body });
  const hook = (body) =>
    object('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration', {
      webhooks: [{ name: 'a', ...body }],
    });
  const PLACES = {
    key: ['shipped', field('data', 'a'), (a) => object('v1', 'ConfigMap', { data: { a } })],
    certificate: ['certificate', field('data', 'a'), (a) => object('v1', 'Secret', { data: { a } })],
    label: [
      'shipped',
      field('metadata', 'labels', 'a'),
      (a) => object('v1', 'ConfigMap', { metadata: { name: 'x', labels: { a } } }),
    ],
    pullSecrets: [
      'account',
      field('imagePullSecrets'),
      (imagePullSecrets) => object('v1', 'ServiceAccount', { imagePullSecrets }),
    ],
    rules: ['shipped', field('rules'), (rules) => object('rbac.authorization.k8s.io/v1', 'Role', { rules })],
    subjects: [
      'rights',
      field('subjects'),
      (subjects) => object('rbac.authorization.k8s.io/v1', 'RoleBinding', { subjects }),
    ],
    selector: [
      'registration',
      field('webhooks', { name: 'a' }, 'namespaceSelector'),
      (namespaceSelector) => hook({ namespaceSelector }),
    ],
    intercepts: ['registration', field('webhooks', { name: 'a' }, 'rules'), (rules) => hook({ rules })],
    caBundle: [
      'registration',
      field('webhooks', { name: 'a' }, 'clientConfig', 'caBundle'),
      (caBundle) => hook({ clientConfig: { caBundle } }),
    ],
  };
  const LEFT = 'left to its writer';
  const [OWN, OTHER] = [{ matchLabels: { own: '' } }, { matchLabels: { other: '' } }];
  const AKS = { matchExpressions: [{ key: 'control-plane', operator: 'DoesNotExist' }] };

  /** Gives what is applied at that place, and whether an edit is reverted or backed up. */
  function decide(place, { before, edit, release = before, isGoverned, record, isFresh = true }: any) {
    const [purpose, path, build] = PLACES[place];
    const live = build(edit);
    live.metadata.annotations = record;
    const { object: result, reverts } = resolveEdits({
      purpose,
      wanted: build(release),
      live,
      edits: new Map(isFresh ? [[path, 'alice']] : []),
      before: before === undefined ? undefined : build(before),
      isWithinTeam: isGoverned ? isWithin : undefined,
    });
    const at = locate(result, path);
    const fate = reverts.length === 0 ? 'quiet' : reverts[0].setting ? 'backed up' : 'reverted';
    return {
      outcome: [at ? valueAt(result, ...at) : LEFT, fate],
      record: result.metadata.annotations,
      result,
    };
  }

  test.each([
    ['key', { before: '1', edit: 'mine' }, LEFT, 'quiet'],
    ['key', { before: '1', edit: 'mine', release: '2' }, '2', 'backed up'],
    ['key', { before: '1', edit: '2', release: '2' }, '2', 'quiet'],
    ['key', { before: '1', edit: '1', release: '2' }, '2', 'quiet'],
    ['key', { before: null, edit: 'mine', release: '2' }, '2', 'backed up'],
    ['key', { before: null, edit: 'mine', release: '' }, LEFT, 'quiet'],
    ['key', { edit: 'mine', release: '2' }, LEFT, 'quiet'],
    ['certificate', { before: '1', edit: 'mine' }, '1', 'reverted'],
    ['label', { before: '1', edit: 'mine' }, '1', 'reverted'],
    ['pullSecrets', { before: named('a'), edit: named('a', 'b') }, named('a', 'b'), 'quiet'],
    [
      'pullSecrets',
      { before: named('a'), edit: named('a', 'b'), release: named('c') },
      named('c', 'b'),
      'quiet',
    ],
    ['pullSecrets', { before: null, edit: named('b'), release: named('c') }, named('c', 'b'), 'quiet'],
    ['pullSecrets', { before: named('a'), edit: named('b') }, named('a', 'b'), 'reverted'],
    ['pullSecrets', { edit: named('a', 'b'), release: named('c') }, named('c'), 'reverted'],
    [
      'rules',
      { before: [{ verbs: ['get'] }], edit: [{ verbs: ['get', '*'] }] },
      [{ verbs: ['get'] }],
      'reverted',
    ],
    ['subjects', { before: named('a'), edit: named('a', 'b') }, named('a'), 'reverted'],
    ['selector', { before: OWN, edit: {} }, LEFT, 'quiet'],
    ['selector', { before: OWN, edit: {}, isGoverned: true }, OWN, 'reverted'],
    ['selector', { before: OWN, edit: { ...OWN, ...AKS }, isGoverned: true }, LEFT, 'quiet'],
    ['selector', { before: OWN, edit: { ...OWN, ...AKS }, release: OTHER }, { ...OTHER, ...AKS }, 'quiet'],
    ['selector', { before: OWN, edit: {}, release: OTHER }, OTHER, 'backed up'],
    ['intercepts', { before: ['a'], edit: ['a', 'b'] }, ['a', 'b'], 'quiet'],
    ['intercepts', { before: ['a'], edit: ['a', 'b'], isGoverned: true }, ['a'], 'reverted'],
    ['intercepts', { before: [], edit: ['a'] }, LEFT, 'quiet'],
    ['caBundle', { before: '', edit: 'injected', isGoverned: true }, LEFT, 'quiet'],
    ['caBundle', { before: 'issued', edit: 'injected' }, 'issued', 'reverted'],
  ])('%s: %j', (place, situation, value, fate) => {
    expect(decide(place, situation).outcome).toEqual([value, fate]);
  });

  test.each([
    ['key', { before: '1', edit: 'mine' }, { release: '1' }, LEFT, 'quiet'],
    ['key', { before: '1', edit: 'mine' }, { release: '2' }, '2', 'backed up'],
    ['key', { before: '1', edit: 'mine' }, { before: '0', release: '1' }, LEFT, 'quiet'],
    [
      'pullSecrets',
      { before: named('a'), edit: named('a', 'b') },
      { release: named('c'), isFresh: false },
      named('c', 'b'),
      'quiet',
    ],
    [
      'selector',
      { before: OWN, edit: { ...OWN, ...AKS } },
      { release: OTHER },
      { ...OTHER, ...AKS },
      'backed up',
    ],
  ])('%s: %j is recorded, so that %j needs no earlier release', (place, first, then, value, fate) => {
    const { record } = decide(place, first);
    expect(decide(place, { edit: first.edit, record, ...then }).outcome).toEqual([value, fate]);
  });

  test('version 1 of the record reads as it was written, and anything else counts as absent', () => {
    const text =
      '{"format":1,"fields":[{"field":"[\\"f:imagePullSecrets\\"]","writer":"alice","release":"d434bc384a","added":["f217d9367f"]}]}';
    const key = 'operator-steward.io/other-writers';
    expect(decide('pullSecrets', { before: named('a'), edit: named('a', 'b') }).record).toEqual({
      [key]: text,
    });
    for (const bad of ['{', '{"format":2,"fields":[]}', 'null'])
      expect(keptFieldsOf({ metadata: { annotations: { [key]: bad } } } as any)).toEqual([]);
  });
});

describe('managedFields', () => {
  const port = (number, ...rest) => field('spec', 'ports', { port: number, protocol: 'TCP' }, ...rest);
  const entry = (manager, fields, more = {}): any => ({
    manager,
    operation: 'Update',
    fieldsV1: toFieldsV1(fields),
    ...more,
  });
  const own = entry('steward', [port(80), port(80, 'port'), port(80, 'name'), field('data', 'a')], {
    operation: 'Apply',
  });
  const entries = [
    own,
    entry('alice', [field('data'), field('data', 'a'), field('data', 'b'), field('metadata', 'labels', 'x')]),
    entry('bob', [port(80, 'targetPort'), port(81), port(81, 'port'), port(81, 'name')]),
    entry('carol', [field('stringData', 'b')]),
    entry('olm', [field('data', 'c')]),
    entry('kubelet', [field('status', 'phase')], { subresource: 'status' }),
  ];

  test("show the fields that others own alone, but not OLM's nor the status", () => {
    expect(editsIn(entries).size).toBe(6);
    expect(describeEdits(entries)).toEqual([
      { field: 'data.b', writer: 'carol' },
      { field: 'spec.ports[80,TCP].targetPort', writer: 'bob' },
      { field: 'spec.ports[81,TCP]', writer: 'bob' },
    ]);
  });

  test('lead to a port whose protocol the manifest leaves out, and to the part that Steward owns', () => {
    const live = {
      spec: {
        ports: [
          { port: 80, protocol: 'UDP' },
          { port: 80, name: 'web', targetPort: 1 },
        ],
      },
      data: { a: '1', b: '2' },
    };
    expect(withValueAt(live, locate(live, port(80, 'targetPort'))!, undefined).spec.ports[1]).toStrictEqual({
      port: 80,
      name: 'web',
    });
    expect(ownedPart(live, own.fieldsV1)).toEqual({
      spec: { ports: [{ port: 80, protocol: 'TCP', name: 'web' }] },
      data: { a: '1' },
    });
  });
});

test.each([
  ['team=a,x', 'team=a', true],
  ['team=a', 'team in (a,b)', true],
  ['team in (a,c)', 'team in (a,b)', false],
  ['team=a', 'team', true],
  ['team', 'team=a', false],
  ['team=a', 'team!=b', true],
  ['!team', 'team!=b', true],
  ['team notin (a,b)', 'team!=b', true],
  ['team!=a', 'team notin (a,b)', false],
  ['team!=a', '!team', false],
  ['other=a', 'team=a', false],
  ['', 'team!=a', false],
])('selector "%s" is within "%s": %s', (narrow, wide, expected) => {
  expect(isWithin(parseSelector(narrow), parseSelector(wide))).toBe(expected);
});
