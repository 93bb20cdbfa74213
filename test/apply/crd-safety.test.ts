import { describe, expect, test } from 'vitest';
import { checkCrd } from '../../src/apply/crd/check.ts';
import { describeBlockers } from '../../src/check/crd/result.ts';
import { PAGE_SIZE } from '../../src/state/stored-objects.ts';
import { integer, list, object, ruled, string, version } from '../check/crd-fixtures.ts';
import { startConversion, until, useWidgets } from './crd-cluster.ts';

const setUp = useWidgets();
const spec = object({ size: integer, note: string });
const [v1, v2] = [version('v1', spec), version('v2', spec)];
const narrow = (name) => version(name, object({ size: { ...integer, maximum: 9 } }));

describe.concurrent('checking a CRD', () => {
  test('names the objects and fields, writes nothing, and passes once they are fixed', async (context) => {
    const { proxy, group, crd, install, put, check } = await setUp(context);
    await install(crd([v1]));
    await Promise.all([put('v1', 'fine', { size: 1 }), put('v1', 'big', { size: 10, note: 'secret' })]);

    const held = await check(crd([narrow('v1')]));
    expect(describeBlockers([held])).toBe(
      `CRD widgets.${group} would harm 1 object: in default/big, spec.note would be lost (v1) and ` +
        'spec.size must be <= 9 (v1). Change or remove those fields, or delete the objects.',
    );

    await put('v1', 'big', { size: 9 });
    expect(await check(crd([narrow('v1')]))).toMatchObject({
      blockers: [],
      examined: 2,
      notes: [expect.stringContaining('harms none that is stored')],
    });
    expect(new Set(proxy.requests.map(({ method }) => method))).toEqual(new Set(['GET']));
  });

  const keyed = { 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['b'] };
  const pair = object({ a: string, b: string });
  test.concurrent.for([
    ['a pattern', string, { ...string, pattern: '^a$' }, 'x', true],
    ['a rule', integer, ruled(integer, 'self > 1'), 1, false],
    ['a type', string, integer, 'x', true],
    ['a list key', list(pair), list({ ...pair, required: ['b'] }, keyed), [{ a: 'x' }], true],
    ['an embedded resource', pair, { ...pair, 'x-kubernetes-embedded-resource': true }, { a: 'x' }, false],
  ])(
    'blocks for an old status that breaks %s only if the API server would refuse its spec',
    async ([, before, after, value, isSubresource], context) => {
      const { admin, crd, at, install, put, check } = await setUp(context);
      const subresources = isSubresource ? { status: {} } : {};
      const withStatus = (field, ...more) =>
        crd([version('v1', spec, { status: object({ field }), subresources }), ...more]);
      await install(withStatus(before));
      const { metadata } = await put('v1', 'w', { size: 1 });
      const subresource = isSubresource ? 'status' : undefined;
      await admin.patch(at('v1'), metadata, { status: { field: value } }, { subresource });

      const { blockers, notes } = await check(withStatus(after));
      // The new version shows when the API server has taken up the new schema.
      await install(withStatus(after, version('v0', spec)));
      const isAccepted = await put('v1', 'w', { size: 2 }).then(
        () => true,
        () => false,
      );
      expect([blockers.length === 0, notes.join().includes('until the operator replaces it')]).toEqual([
        isAccepted,
        isAccepted,
      ]);
    },
  );

  test('passes, with a note, for a field that only a version requires which the object is not written through', async (context) => {
    const { crd, install, put, check } = await setUp(context);
    const successor = crd([version('v2', { ...spec, required: ['note'] }), v1]);
    await install(crd([v1, v2]));
    await put('v1', 'old', { size: 1 });
    expect(await check(successor)).toMatchObject({
      blockers: [],
      notes: [expect.stringMatching(/spec must have required property 'note', but .* \(v2\)/)],
    });
    await put('v2', 'new', { size: 1 });
    expect((await check(successor)).blockers).toMatchObject([{ objects: [{ name: 'default/new' }] }]);

    await install({
      ...successor,
      spec: {
        ...successor.spec,
        versions: [...successor.spec.versions, { ...version('v0', spec), storage: false }],
      },
    });
    await expect(put('v1', 'old', { size: 2 })).resolves.toMatchObject({ spec: { size: 2 } });
    await expect(put('v2', 'new', { size: 2 })).rejects.toThrow('spec.note: Required value');
  });

  test('asks nothing of the API server when no object can be harmed', async (context) => {
    const { proxy, crd, install, check } = await setUp(context);
    await install(crd([narrow('v1')]));
    expect(await check(crd([v2, v1]))).toMatchObject({ blockers: [], notes: [] });
    expect(proxy.requests).toEqual([]);
  });

  test('counts an object once, across pages, versions and an expired listing', async (context) => {
    const { proxy, crd, install, fill, check } = await setUp(context);
    const size = PAGE_SIZE + 5;
    await install(crd([v1, v2]));
    await fill('v1', size, () => ({ note: 'x' }));
    proxy.inject(({ query }) => query.has('continue'), { status: 410 }, 1);
    const { blockers, examined } = await check(crd([narrow('v2'), narrow('v1')]));
    expect([examined, blockers[0].count, blockers[0].objects.length]).toEqual([size, size, 20]);
  });

  test('blocks for what the next write, or the migration, would prune', async (context) => {
    const { crd, install, put, check } = await setUp(context);
    await install(crd([v1, narrow('v2')]));
    await put('v1', 'w', { note: 'x' });
    for (const versions of [[narrow('v2'), v1], [v2]]) {
      expect(describeBlockers([await check(crd(versions))])).toContain('spec.note would be lost (v2)');
    }
  });

  test('blocks for a new scope or kind, and for a version that another operator needs', async (context) => {
    const { crd, install, check } = await setUp(context);
    await install(crd([v2, v1]));
    const needs = [
      { operator: 'a/shop', version: 'v1' },
      { operator: 'a/till', version: 'v2' },
    ];
    const names = { kind: 'Gadget', plural: 'widgets' };
    const { blockers } = await check(crd([v2, { ...v1, served: false }], { scope: 'Cluster', names }), needs);
    expect(blockers).toEqual([
      { reason: 'ScopeChanged', from: 'Namespaced', to: 'Cluster' },
      { reason: 'KindChanged', from: 'Widget', to: 'Gadget' },
      { reason: 'VersionNeeded', version: 'v1', operators: ['a/shop'] },
    ]);
  });

  test('blocks when no version is shared, unless there are no objects', async (context) => {
    const { crd, install, put, check } = await setUp(context);
    await install(crd([v1]));
    expect(await check(crd([v2]))).toMatchObject({ blockers: [], migration: { to: 'v2' } });
    await put('v1', 'w', {});
    const { blockers, migration } = await check(crd([v2]));
    expect([blockers, migration]).toEqual([
      [{ reason: 'NoSharedVersion', stored: ['v1'], offered: ['v2'] }],
      undefined,
    ]);
  });

  test('blocks while the conversion webhook is down', async (context) => {
    const { crd, install, put, check } = await setUp(context);
    const { conversion, stop } = await startConversion(context);
    stop();
    await install(crd([v1]));
    await put('v1', 'w', { size: 1 });
    const live = crd([v1, v2], { conversion });
    await install(live);
    await until(async () =>
      expect((await check(crd([v2]))).blockers).toMatchObject([
        { reason: 'ObjectsUnreadable', version: 'v2' },
      ]),
    );
  });

  test('gives no outcome when it is aborted or cut off', async (context) => {
    const { client, proxy, crd, install, live, check } = await setUp(context);
    await install(crd([v1]));
    const [successor, signal] = [crd([narrow('v1')]), AbortSignal.abort(new Error('stop'))];
    await expect(checkCrd({ client, live: await live(), successor, signal })).rejects.toThrow('stop');
    proxy.inject(() => true, 'reset');
    await expect(check(successor)).rejects.toThrow(/connection/);
  });
});
