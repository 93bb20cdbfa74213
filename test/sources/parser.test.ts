import { once } from 'node:events';
import { expect, test } from 'vitest';
import { loadDirectory } from '../../src/sources/directory.ts';
import { blobs, folderWith, json, namesIn } from './fixtures.ts';

const large = { 'db.json': json(...blobs('db')) + ' '.repeat(2_000_000) };

test('a large file is parsed in a worker, which exits when idle', async () => {
  const exited = once(process, 'worker').then(([worker]) => once(worker, 'exit'));
  expect(namesIn(await loadDirectory(folderWith(large)))).toEqual(['db']);
  await exited;
});

test('an abort ends the worker, and the next load starts another', async () => {
  const folder = folderWith(large);
  const controller = new AbortController();
  process.once('worker', () => controller.abort(new Error('stopped')));
  await expect(loadDirectory(folder, controller.signal)).rejects.toThrow('stopped');
  expect(namesIn(await loadDirectory(folder))).toEqual(['db']);
});
