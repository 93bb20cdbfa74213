import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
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
  // Each pattern has a folder of its own, so that one run of Git answers for all.
  const samples = fc.sample(lines, { seed: 1, numRuns: 400 });
  const folders = PATHS.filter((path) => path.endsWith('/'));
  for (const [at, line] of samples.entries()) {
    for (const folder of folders) mkdirSync(join(root, `${at}`, folder), { recursive: true });
    writeFileSync(join(root, `${at}/.gitignore`), `${line}\n`);
  }
  const inFolder = (at) => (path) => `${at}/${path.replace(/\/$/, '')}`;
  const input = samples.flatMap((_, at) => PATHS.map(inFolder(at))).join('\0');
  const command = ['-c', 'core.excludesFile=', 'check-ignore', '--stdin', '-z'];
  const ignored = new Set(execFileSync('git', command, { cwd: root, input }).toString().split('\0'));
  for (const [at, line] of samples.entries())
    expect(PATHS.filter(ignorePattern(line)), line).toEqual(
      PATHS.filter((path) => ignored.has(inFolder(at)(path))),
    );
});
