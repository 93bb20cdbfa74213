import { expect, test } from 'vitest';
import { Limiter } from '../../src/server/packages/limiter.ts';

test('a caller with a full line is turned away, and delays nobody else', async () => {
  const turns = new Limiter('previews', { each: 1, waiting: 2, together: 2 });
  let release;
  const held = new Promise((resolve) => (release = resolve));
  const line = [1, 2, 3].map(() => turns.take('eager', () => held));

  await expect(turns.take('eager', async () => 'late')).rejects.toMatchObject({ status: 429 });
  expect(await turns.take('other', async () => 'served')).toBe('served');
  release('done');
  expect(await Promise.all(line)).toEqual(['done', 'done', 'done']);
  expect(await turns.take('eager', async () => 'again')).toBe('again');
});
