import { readdirSync, readFileSync } from 'node:fs';
import { packagePath } from '../../src/package.ts';

export const PAGES = [
  'README.md',
  ...readdirSync(packagePath('docs'))
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
];

const FENCED = /^ *```(\w*)\n(.*?)^ *```$/gms;

export const textOf = (page) => readFileSync(packagePath(page), 'utf8');

export const proseOf = (page) => textOf(page).replace(FENCED, '');

export function blocksOf(page, ...languages): string[] {
  return [...textOf(page).matchAll(FENCED)]
    .filter(([, language]) => languages.includes(language))
    .map(([, , code]) => code!);
}
