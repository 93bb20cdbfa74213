import { randomBytes } from 'node:crypto';
import { gunzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { EXPIRES_ANNOTATION } from '../../src/apply/backup/format.ts';
import { entriesOf, getBackup, verifyBackup } from '../../src/apply/backup/read.ts';
import { Backups, nameOf } from '../../src/apply/backup/store.ts';
import { sideBySide } from '../../src/apply/migration/side-by-side.ts';

const HOUR = 3_600_000;
const things = { apiVersion: 'db.example.com/v1', kind: 'Thing', plural: 'things', namespaced: true };
const request: any = {
  cause: 'Upgrade',
  operator: { namespace: 'a', name: 'db' },
  key: 'plan-uid',
  resources: [things],
  consented: false,
};
const thing = (name, spec = {}, metadata = {}): any => ({
  apiVersion: things.apiVersion,
  kind: 'Thing',
  metadata: { namespace: 'a', name, uid: `uid-${name}`, ...metadata },
  spec,
});
const large = (name) => thing(name, { blob: randomBytes(1_000_000).toString('base64') });

/** A store over Secrets in memory. `failAt` makes that write, counted from now, fail. */
function open({ limit = 2 ** 24, retention = HOUR } = {}) {
  const secrets = new Map<string, any>();
  const keys: any[] = [];
  const state = { writes: 0, failAt: Infinity };
  const write = () => {
    if (state.writes++ === state.failAt) throw new Error('crash');
  };
  const client: any = {
    get: async ({ kind }, { name }) =>
      kind === 'Secret' ? secrets.get(name) : keys.find(({ metadata }) => metadata.name === name),
    list: async () => keys,
    create: async (_, key) => (write(), keys.push(key), key),
    apply: async (_, secret) => {
      write();
      secret.metadata.creationTimestamp = new Date().toISOString();
      return secrets.set(secret.metadata.name, secret).get(secret.metadata.name);
    },
    delete: async (_, { name }) => (write(), secrets.delete(name)),
  };
  const cache = (_, { indexes }) => ({
    byIndex: (index, key) => [...secrets.values()].filter((one) => indexes[index](one).includes(key)),
    record() {},
    forget() {},
  });
  const location = { client, namespace: 'olm' };
  const read = async () => {
    const backup = await getBackup(location, nameOf(request));
    if (!backup) return undefined;
    await verifyBackup(location, backup);
    const entries: any[] = [];
    for await (const entry of entriesOf(location, backup)) entries.push(entry);
    return entries;
  };
  const backups = new Backups({ client, cache } as any, 'olm', { limit, retention });
  return { backups, secrets, keys, state, read };
}

describe('encryption', () => {
  test('leaves nothing of an object readable in the Secrets', async () => {
    const { backups, secrets } = open();
    await backups.save(request, [thing('private')]);
    const [part, index] = [...secrets.values()].map(({ data }) =>
      Buffer.from(Object.values<string>(data)[0], 'base64'),
    );
    expect(index.toString()).toContain('Thing');
    expect(index.toString()).not.toContain('private');
    for (const bytes of [part, part.subarray(12, -16)]) expect(() => gunzipSync(bytes)).toThrow(/header/);
  });

  test('uses one key for all backups', async () => {
    const { backups, keys } = open();
    await backups.save(request, [thing('one')]);
    await backups.save({ ...request, key: 'another-plan' }, [thing('two')]);
    expect(keys).toHaveLength(1);
  });

  test.each([
    ['is missing', []],
    ['has been changed', [{ format: 1, key: '0'.repeat(64) }]],
  ])('a backup whose key %s says so, and opens once the key is back', async (state, specs) => {
    const { backups, keys, read } = open();
    await backups.save(request, [thing('one')]);
    const [key] = keys.splice(0, 1, ...specs.map((spec) => ({ ...keys[0], spec })));
    await expect(read()).rejects.toThrow(`BackupKey ${key.metadata.name} ${state}. Restore`);
    await expect(backups.save(request, [thing('two')])).rejects.toThrow(state);
    keys.splice(0, 1, key);
    expect(await read()).toEqual([{ object: thing('one') }]);
  });
});

describe('saving', () => {
  test('keeps objects that are larger than a Secret, and text of any kind', async () => {
    const { backups, secrets, read } = open();
    const objects = [large('one'), thing('two', { text: 'a\nb\u2028é😀'.repeat(9000) }), large('three')];
    expect(await backups.save(request, objects)).toMatchObject({ outcome: 'Saved', count: 3, omitted: 0 });
    expect(await read()).toEqual(objects.map((object) => ({ object })));
    for (const { data } of secrets.values())
      expect(Buffer.from(Object.values<string>(data).join(), 'base64').length).toBeLessThan(2 ** 20);
  });

  test('large saves that read large objects do not wait for each other for ever', async () => {
    const { backups } = open();
    const objects = [...'abcdefgh'].map(large);
    const save = (key, firstLarge, beforeLarge) =>
      backups.save({ ...request, key }, async function* (awaitTurn) {
        async function* read(_, { after = '', onPage }: any) {
          for (const object of objects.filter(({ metadata }) => `a/${metadata.name}` > after)) {
            if (onPage && object.metadata.name === firstLarge) {
              await beforeLarge();
              onPage(1, 1e6);
            }
            yield object;
          }
          return undefined;
        }
        for await (const { forms } of sideBySide(['v1'], read, new AbortController().signal, awaitTurn))
          yield* forms.values();
      });
    // The first save is already large when two others meet large objects, and it meets one itself after them.
    const others = [];
    const first = await save('first', 'h', async () => {
      for (const key of ['second', 'third'])
        await new Promise((resolve) => others.push(save(key, 'a', resolve)));
      await new Promise(setImmediate);
    });
    expect([first, ...(await Promise.all(others))]).toMatchObject(
      Array(3).fill({ outcome: 'Saved', count: 8 }),
    );
  });

  test('writes nothing for no objects, nor for a retry', async () => {
    const { backups, state } = open();
    expect(await backups.save(request, [])).toEqual({ outcome: 'Empty' });
    expect(state.writes).toBe(0);
    const first = await backups.save(request, [thing('one'), thing('two')]);
    state.writes = 0;
    for (const again of [[], [thing('two', {}, { resourceVersion: '9' })]])
      expect(await backups.save(request, again)).toEqual(first);
    expect(state.writes).toBe(0);
  });

  const [one, edited] = [thing('one', { size: 1 }), thing('one', { size: 2 })];
  const recreated = thing('one', {}, { uid: 'other' });
  const lost = [['spec', 'size']];
  test.each([
    ['adds an object', [{ object: thing('two') }], [{ object: one, lost }, { object: thing('two') }]],
    ['updates an object', [{ object: edited, lost }], [{ object: edited, lost }]],
    [
      'keeps an object beside its namesake',
      [{ object: recreated, lost }],
      [
        { object: one, lost },
        { object: recreated, lost },
      ],
    ],
    [
      'keeps the copy that has the fields that are lost by now',
      [{ object: thing('one'), lost: [['status']] }],
      [
        { object: one, lost },
        { object: thing('one'), lost: [['status']] },
      ],
    ],
  ])('a later save %s', async (_, later, expected) => {
    const { backups, secrets, read } = open();
    await backups.save(request, [{ object: one, lost }]);
    expect(await backups.save(request, later)).toMatchObject({ count: expected.length });
    expect(await read()).toEqual(expected);
    expect(secrets.size).toBe(2);
  });

  test('past the limit, writes nothing without consent, and what fits with it', async () => {
    const { backups, state, read } = open({ limit: 1000 });
    const objects = [thing('one'), large('two'), thing('three')];
    expect(await backups.save(request, objects)).toEqual({ outcome: 'TooLarge', limit: 1000 });
    expect(state.writes).toBe(0);
    expect(await backups.save({ ...request, consented: true }, objects)).toMatchObject({
      count: 2,
      omitted: 1,
    });
    expect((await read())?.map(({ object }) => object.metadata.name)).toEqual(['one', 'three']);
  });

  test('passes on an error in reading the objects, and lets the next large save have its turn', async () => {
    const { backups, state } = open();
    const objects = ['a', 'b', 'c', 'd'].map(large);
    async function* failing() {
      yield* objects;
      throw new Error('unreadable');
    }
    await expect(backups.save(request, failing())).rejects.toThrow('unreadable');
    expect(state.writes).toBe(0);
    const saves = ['x', 'y'].map((key) => backups.save({ ...request, key }, objects));
    expect(await Promise.all(saves)).toMatchObject([{ count: 4 }, { count: 4 }]);
  });

  test.each([0, 1, 2, 3])('a crash at write %i leaves one whole backup', async (failAt) => {
    const { backups, secrets, state, read } = open();
    const second = large('two');
    await backups.save(request, [one]);
    Object.assign(state, { writes: 0, failAt });
    await expect(backups.save(request, [second])).rejects.toThrow('crash');
    expect(await read()).toHaveLength(failAt < 3 ? 1 : 2);
    await backups.save(request, [second]);
    expect(await read()).toEqual([{ object: one }, { object: second }]);
    expect(secrets.size).toBe(3);
  });

  test('a backup that lacks a part is unreadable, and is saved afresh', async () => {
    const { backups, secrets, read } = open();
    await backups.save(request, [one]);
    secrets.delete([...secrets.keys()][0]!);
    await expect(read()).rejects.toThrow(/is missing/);
    await backups.save(request, [one]);
    expect(await read()).toEqual([{ object: one }]);
  });
});

describe('expiry', () => {
  test.each([
    ['2001-01-01T00:00:00Z', 0, undefined],
    ['2999-01-01T00:00:00Z', 2, expect.any(Number)],
    ['never', 2, undefined],
    ['1', 2, undefined],
  ])('at %s leaves %i Secrets', async (time, left, wait) => {
    const { backups, secrets } = open();
    await backups.save(request, [thing('one')]);
    secrets.get(`steward-backup-${nameOf(request)}`).metadata.annotations[EXPIRES_ANNOTATION] = time;
    expect([await backups.expire(nameOf(request)), secrets.size]).toEqual([wait, left]);
  });

  test('parts without an index are no backup, and go after an hour', async () => {
    const { backups, secrets, state, read } = open();
    state.failAt = 2;
    await expect(backups.save(request, [thing('one')])).rejects.toThrow('crash');
    expect(await read()).toBeUndefined();
    expect(await backups.expire(nameOf(request))).toBeGreaterThan(0);
    for (const { metadata } of secrets.values()) metadata.creationTimestamp = '2001-01-01T00:00:00Z';
    await backups.expire(nameOf(request));
    expect(secrets.size).toBe(0);
  });
});
