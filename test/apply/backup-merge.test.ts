import { describe, expect, test } from 'vitest';
import { merge, recreatable } from '../../src/apply/backup/merge.ts';
import { showPath } from '../../src/check/crd/schema.ts';

const thing = (content, uid = 'one'): any => ({
  apiVersion: 'db.example.com/v1',
  kind: 'Thing',
  metadata: { name: 'a', uid },
  ...content,
});
const spec = (value) => ({ spec: value });
const ID = [['spec', 'id']];
const IN_LIST = [['spec', 'disks', 0, 'id']];
const disks = (...items) => spec({ disks: items });

describe('merge', () => {
  test.each<any>([
    [
      'puts back a pruned field beside a later edit',
      ID,
      spec({ id: 7, size: 1 }),
      spec({ size: 2 }),
      spec({ id: 7, size: 2 }),
      [],
    ],
    ['leaves out a field that someone removed', ID, spec({ id: 7, size: 1 }), spec({}), spec({ id: 7 }), []],
    ['keeps a value that was set since', ID, spec({ id: 7 }), spec({ id: 8 }), spec({ id: 8 }), ['spec.id']],
    ['puts back a false value', ID, spec({ id: false }), spec({}), spec({ id: false }), []],
    [
      'creates an absent status',
      [['status', 'id']],
      { status: { id: 7, old: 1 } },
      {},
      { status: { id: 7 } },
      [],
    ],
    [
      'does not bring back a parent that was removed',
      [['spec', 'tls', 'id']],
      spec({ tls: { id: 7 } }),
      spec({}),
      spec({}),
      ['spec.tls.id'],
    ],
    [
      'follows a named item that has moved and changed',
      IN_LIST,
      disks({ name: 'a', id: 7, gb: 1 }, { name: 'b' }),
      disks({ name: 'b' }, { name: 'a', gb: 2 }),
      disks({ name: 'b' }, { name: 'a', gb: 2, id: 7 }),
      [],
    ],
    [
      'gives no other item the field of one that was removed',
      IN_LIST,
      disks({ name: 'a', id: 7 }),
      disks({ name: 'b' }),
      disks({ name: 'b' }),
      ['spec.disks[0].id'],
    ],
    [
      'follows an item with no name by its content',
      IN_LIST,
      disks({ gb: 1, id: 7 }, { gb: 2 }),
      disks({ gb: 2 }, { gb: 1 }),
      disks({ gb: 2 }, { gb: 1, id: 7 }),
      [],
    ],
    [
      'goes by position in a list that is unchanged',
      [...IN_LIST, ['spec', 'disks', 1, 'id']],
      disks({ id: 7 }, { id: 8 }),
      disks({}, {}),
      disks({ id: 7 }, { id: 8 }),
      [],
    ],
    [
      'does not guess between items that look alike',
      IN_LIST,
      disks({ id: 7 }, { id: 8 }),
      disks({}),
      disks({}),
      ['spec.disks[0].id'],
    ],
  ])('%s', (_, lost, saved, live, expected, conflicts) => {
    const merged = merge({ object: thing(saved), lost }, thing(live), false);
    expect([merged.object, merged.conflicts.map(showPath)]).toEqual([thing(expected), conflicts]);
  });

  const saved = { object: thing({ spec: { size: 1 }, status: { id: 7 } }) };
  test.each<any>([
    [
      'gets the status if its spec is as saved',
      spec({ size: 1, added: 2 }),
      false,
      { spec: { size: 1, added: 2 }, status: { id: 7 } },
      [],
    ],
    ['gets nothing if its spec differs', spec({ size: 2 }), false, spec({ size: 2 }), ['spec.size']],
    [
      'gets all with overwrite',
      { spec: { size: 2 }, status: { id: 8 } },
      true,
      { spec: { size: 1 }, status: { id: 7 } },
      [],
    ],
  ])('another object of the same name %s', (_, live, overwrite, expected, conflicts) => {
    const merged = merge(saved, thing(live, 'two'), overwrite);
    expect([merged.object, merged.conflicts.map(showPath)]).toEqual([thing(expected, 'two'), conflicts]);
  });

  test('overwrite brings back a parent that was removed', () => {
    const object = thing(spec({ tls: { id: 7, on: true } }));
    expect(merge({ object, lost: [['spec', 'tls', 'id']] }, thing(spec({})), true).object).toEqual(object);
  });
});

test('an object is created without its former identity, owners and finalizers', () => {
  const kept = { name: 'a', namespace: 'b', labels: { app: 'db' }, annotations: { note: 'x' } };
  const metadata = { ...kept, uid: 'u', generation: 4, finalizers: ['x/y'], ownerReferences: [{ uid: 'v' }] };
  expect(recreatable(thing({ metadata, status: { id: 7 } }))).toEqual(
    thing({ metadata: kept, status: { id: 7 } }),
  );
});
