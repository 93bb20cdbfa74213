// Gathers the licences of the packages that dist/ holds code of, since nobody installs those beside it.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

export function writeNotices(inputs) {
  const folders = new Set(inputs.flatMap((file) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(file) ?? []));
  writeFileSync(
    'dist/THIRD-PARTY-NOTICES.txt',
    [...folders]
      .sort()
      .map(noticeOf)
      .join(`${'-'.repeat(80)}\n`),
  );
}

function noticeOf(folder) {
  const { name, version, license } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
  const texts = readdirSync(folder, { withFileTypes: true })
    .filter((entry) => entry.isFile() && /^(licen[cs]e|notice|copying)/i.test(entry.name))
    .map((entry) => readFileSync(join(folder, entry.name), 'utf8').trim());
  return `${[`${name} ${version}${license ? ` (${license})` : ''}`, ...texts].join('\n\n')}\n`;
}
