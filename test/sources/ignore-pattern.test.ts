import { execFileSync, spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { findOnPath } from '../../src/sandbox/programs.ts';
import { ignorePattern } from '../../src/sources/ignore-pattern.ts';

const FILES = ['b', 'ab', 'b ', 'a/b', 'a/a/b', 'a/a/a/ab', 'c/a/b', 'c/b.json', '1/*', '1/]', '-'];
const PATHS = [...FILES, 'a/', 'a/a/', 'c/', 'c/a/'];
const PIECES = [
  'a',
  'a',
  'b',
  'b',
  '/',
  '/',
  '*',
  '?',
  '/**/',
  '[a-c]',
  '[!a]',
  '[]-]',
  '[[:digit:]]',
  '\\*',
  '\\ ',
];
const lines = fc
  .tuple(
    fc.constantFrom('', '', '**/'),
    fc.array(fc.constantFrom(...PIECES), { minLength: 1, maxLength: 4 }),
    fc.constantFrom('', '', '', '', ' ', '/**', '[', '\\', '.json'),
  )
  .map((parts) => parts.flat().join(''))
  // Git itself takes stars for a run of folders wherever only plain text comes before them.
  .filter((line) => !/[^/]\*\*|\*\*\*/.test(line));

test.skipIf(!findOnPath('git'))('a pattern names what it does for Git', () => {
  const root = mkdtempSync(join(tmpdir(), 'steward-ignore-'));
  onTestFinished(() => rmSync(root, { recursive: true }));
  execFileSync('git', ['init', '--quiet', root]);
  for (const file of FILES) {
    mkdirSync(dirname(join(root, file)), { recursive: true });
    writeFileSync(join(root, file), '');
  }
  const input = PATHS.map((path) => path.replace(/\/$/, '')).join('\0');
  const property = fc.property(lines, (line) => {
    writeFileSync(join(root, '.gitignore'), `${line}\n`);
    const command = ['-c', 'core.excludesFile=', 'check-ignore', '--stdin', '-z'];
    const ignored = spawnSync('git', command, { cwd: root, input }).stdout.toString().split('\0');
    expect(PATHS.filter(ignorePattern(line))).toEqual(
      PATHS.filter((path) => ignored.includes(path.replace(/\/$/, ''))),
    );
  });
  fc.assert(property, { seed: 1, numRuns: 400 });
});
