import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { packagePath } from '../../src/package.ts';

// Tests that import the source cannot see this, since Node finds such a package's named exports and the bundler does not.
test('a CommonJS package that is loaded on first use is taken by its default export', () => {
  const files = readdirSync(packagePath('dist')).filter((file) => file.endsWith('.js'));
  const code = new Map(files.map((file) => [file, readFileSync(packagePath(`dist/${file}`), 'utf8')]));
  const uses = [...code.values()]
    .flatMap((text) => [...text.matchAll(/import\("\.\/([^"]+)"\).{0,20}/g)])
    .filter(([, file]) => /export default require_\w+\(\);\s*$/.test(code.get(file!)!))
    .map(([use]) => use);
  expect(uses.length).toBeGreaterThan(0);
  expect(uses.filter((use) => !use.includes(').default'))).toEqual([]);
});
