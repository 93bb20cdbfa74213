// The page that a new maintainer starts from must use the code's own words.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';

const read = (file) => readFileSync(file, 'utf8');
const page = read('docs/architecture.md');
const section = (title) => page.split('\n## ').find((part) => part.startsWith(title))!;
const all = (text, pattern) => [...new Set([...text.matchAll(pattern)].map((match) => match[1]))].sort();
const nextAction = read('src/lifecycle/next-action.ts');

test('its diagram has every state, and its table every action', () => {
  const states = all(nextAction, /case '(\w+)'/g);
  expect(states).toContain('Running');
  expect(all(section('States'), /(?<=^ {2}|--> )(\w+)/gm)).toEqual(states);
  expect(all(section('States'), /\| `(\w+)`(?::| \| \|)/g)).toEqual(all(nextAction, /\| \{ type: '(\w+)'/g));
});

test('it lists every controller', () => {
  const sources = readdirSync('src', { recursive: true, encoding: 'utf8' })
    .filter((file) => /^(controllers|server)\/.*\.ts$/.test(file))
    .map((file) => read(`src/${file}`));
  const names = all(sources.join(), /(?:createController\(context, |new WorkQueue\()\{\s*name: '([\w-]+)'/g);
  expect(all(section('Controllers'), /^\| `([\w-]+)`/gm)).toEqual(names);
});

test('it lists every folder, and names only files that exist', () => {
  const folders = readdirSync('src', { withFileTypes: true }).flatMap((entry) =>
    entry.isDirectory() ? entry.name : [],
  );
  const firstCells = all(section('Folders'), /^\| (`.*?) \|/gm).join();
  expect(all(firstCells, /`(\w+)`/g)).toEqual(folders.sort());
  expect(all(page, /`([\w/-]+\.ts)`/g).filter((file) => !existsSync(`src/${file}`))).toEqual([]);
});
