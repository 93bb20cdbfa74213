import { existsSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { OfflineCatalog } from '../../src/cli/resolve/offline.ts';
import { explain } from '../../src/resolve/explain.ts';
import { resolve } from '../../src/resolve/resolve.ts';

describe.skipIf(!existsSync('../shared/answers'))('the answers recorded from OLM', () => {
  test.each([
    ['graph', '../shared/corpus/graph', 3],
    ['tangled', '../shared/answers/tangled', 7],
  ])('%s: every row agrees, and every failure is explained briefly', async (name, path, mostLines) => {
    const catalog = await OfflineCatalog.load(path);
    const rows = readFileSync(`../shared/answers/${name}.jsonl`, 'utf8').trim().split('\n');
    expect(rows.length).toBeGreaterThan(100);

    for (const row of rows) {
      const { subscriptions, install } = JSON.parse(row);
      const { resolved, failed } = await resolve(catalog.problem(subscriptions));
      const names = resolved.flatMap((group) => group.install.flat()).map(({ bundle }) => bundle.name);
      expect(failed.length > 0 ? null : names.sort(), row).toEqual(install);
      for (const { failure } of failed)
        expect(explain(failure).split('\n').length, row).toBeLessThanOrEqual(mostLines);
    }
  });
});
