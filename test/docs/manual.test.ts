// What can be checked of the manual without a cluster.
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { NOTICE_REASONS, STALLED_REASONS, WAITING_REASONS } from '../../src/api/reasons.ts';
import { createProgram } from '../../src/cli/program.ts';
import { packagePath } from '../../src/package.ts';
import { blocksOf, PAGES, proseOf, textOf } from './pages.ts';

/** As GitHub makes them. */
function anchorsOf(page) {
  const headings = proseOf(page).match(/(?<=^#+ ).*/gm) ?? [];
  return headings.map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );
}

test.each(PAGES)('the links of %s lead somewhere', (page) => {
  const targets =
    proseOf(page)
      .replace(/`[^`\n]*`/g, '')
      .match(/(?<=\]\()(?!https?:)[^)]+/g) ?? [];
  const broken = targets.filter((target) => {
    const [path, anchor] = target.split('#');
    const file = path ? join(dirname(page), path) : page;
    return !existsSync(packagePath(file)) || (anchor && !anchorsOf(file).includes(anchor));
  });
  expect(broken).toEqual([]);
});

test('the README leads to every page', () => {
  expect(PAGES.slice(1).filter((page) => !textOf('README.md').includes(`](${page}`))).toEqual([]);
});

/** The program's own complaint about a command line, which it parses and does not run. */
async function complaintAbout(line) {
  const program = createProgram().hook('preAction', () => {
    throw Object.assign(new Error('parsed'), { exitCode: 0 });
  });
  const silence = (command) => {
    command
      .exitOverride()
      .configureOutput({ writeOut() {}, writeErr() {} })
      .commands.forEach(silence);
  };
  silence(program);
  const [own] = /^(?:'[^']*'|"[^"]*"|<\w+>|(?! #)[^|&;<>)])*/.exec(line)!;
  const words = (own.match(/(?:'[^']*'|"[^"]*"|\S)+/g) ?? []).map((word) =>
    word.replace(/(['"])(.*?)\1/g, '$2'),
  );
  const error = await program.parseAsync(words, { from: 'user' }).catch((thrown) => thrown);
  return error.exitCode === 0 ? undefined : { line, code: error.code, message: error.message };
}

const STEWARD = /(?<=(?:^|\$ |\| |\$\(|<\(|&& )(?:steward|kubectl steward|node dist\/main\.js) ).*/gm;
/** A sentence may name a command or a flag without the rest. */
const PARTIAL = /^commander\.(help|missingArgument|missingMandatoryOptionValue|optionMissingArgument)$/;

test('a faulty command line is noticed', async () => {
  expect(await complaintAbout('run --listen :1 # fine')).toBeUndefined();
  expect(await complaintAbout('run --lisen :1')).toMatchObject({ code: 'commander.unknownOption' });
  expect(await complaintAbout('catalog shove x')).toMatchObject({ code: 'commander.unknownCommand' });
});

test.each(PAGES)('the program understands the command lines of %s', async (page) => {
  const scripts = [
    ...blocksOf(page, 'sh', 'bash').map((code) => code.replaceAll('\\\n', '')),
    ...blocksOf(page, 'console').flatMap((code) => code.replaceAll('\\\n', '').match(/^\$ .*/gm) ?? []),
  ];
  const complaints = (lines) => Promise.all(lines.map(complaintAbout)).then((all) => all.filter(Boolean));
  expect(await complaints(scripts.flatMap((script) => script.match(STEWARD) ?? []))).toEqual([]);
  const mentions = await complaints(proseOf(page).match(/(?<=`steward )[^`…]+(?=`)/g) ?? []);
  expect(mentions.filter(({ code }) => !PARTIAL.test(code))).toEqual([]);
});

/** The names in the first column of the tables below a heading. */
function entriesOf(page, heading) {
  const section = textOf(page)
    .split(/^## /m)
    .find((part) => part.startsWith(`${heading}\n`))!;
  return section
    .match(/(?<=^\| )`[^|]*/gm)!
    .join()
    .match(/[\w-]+/g)!
    .sort();
}

test.each([
  ['Stalled', STALLED_REASONS],
  ['Waiting', WAITING_REASONS],
  ['Notices', NOTICE_REASONS],
])('troubleshooting has an entry for each reason under %s, and for no other', (heading, reasons) => {
  expect(entriesOf('docs/troubleshooting.md', heading)).toEqual([...reasons].sort());
});

test("the manager's flags are all listed", () => {
  const { options } = createProgram().commands.find((command) => command.name() === 'run')!;
  expect(entriesOf('docs/operating.md', 'Flags')).toEqual(options.map(({ long }) => long).sort());
});
