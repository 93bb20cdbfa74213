// The package as its users get it: installed in an empty folder, with nothing of this checkout in reach.
import { execFile } from 'node:child_process';
import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { packagePath } from '../../src/package.ts';

const scratch = mkdtempSync(join(tmpdir(), 'steward-package-'));
const source = join(scratch, 'source');
afterAll(() => rmSync(scratch, { recursive: true, force: true }), 120_000);

// What `npm run` adds to the environment would tell the inner npm of this checkout.
const env = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !/^(npm_|INIT_CWD$|NODE_(ENV|PATH)$)/.test(name)),
  ),
  PATH: process.env
    .PATH!.split(':')
    .filter((folder) => !folder.includes('node_modules'))
    .join(':'),
};

function run(cwd, file, ...args): Promise<string> {
  return new Promise((resolve, reject) => {
    execFile(file, args, { cwd, env }, (error, stdout) =>
      error ? reject(new Error(error.message + stdout)) : resolve(stdout),
    );
  });
}

// A repository of the files as they are now, committed or not, with nothing built or installed.
beforeAll(async () => {
  const files = await run(
    packagePath(''),
    'git',
    'ls-files',
    '-z',
    '--cached',
    '--others',
    '--exclude-standard',
  );
  for (const file of files.split('\0').filter((path) => path && existsSync(packagePath(path))))
    cpSync(packagePath(file), join(source, file), { verbatimSymlinks: true });
  await run(source, 'git', 'init');
  await run(source, 'git', 'add', '.');
  await run(
    source,
    'git',
    '-c',
    'user.name=test',
    '-c',
    'user.email=test@example.com',
    'commit',
    '--quiet',
    '-m',
    'All',
  );
});

const ORIGINS = {
  git: async () => `git+${pathToFileURL(source).href}`,
  tarball: async () =>
    join(scratch, (await run(source, 'npm', 'pack', '--silent', '--pack-destination', scratch)).trim()),
};

describe.each(Object.keys(ORIGINS))('installed from a %s address', (origin) => {
  const home = join(scratch, origin);
  const installed = (path) => join(home, 'node_modules/operator-steward', path);
  const steward = (...args) => run(home, join(home, 'node_modules/.bin/steward'), ...args);

  beforeAll(async () => {
    mkdirSync(home);
    writeFileSync(join(home, 'package.json'), '{ "type": "module" }');
    await run(home, 'npm', 'install', '--no-audit', '--no-fund', await ORIGINS[origin]());
  });

  test('it brings no build tool, and credits the packages that it bundles', () => {
    const brought = readdirSync(join(home, 'node_modules'));
    expect(['esbuild', 'typescript', 'vitest'].filter((name) => brought.includes(name))).toEqual([]);
    expect(readFileSync(installed('dist/THIRD-PARTY-NOTICES.txt'), 'utf8')).toMatch(
      /^commander \S+ \(MIT\)$/m,
    );
  });

  test('it ships the CRDs, the sample catalog, the deploy files and the console', () => {
    const filesIn = (folder) => readdirSync(folder, { recursive: true }).sort();
    for (const folder of ['crds', 'catalog', 'deploy'])
      expect(filesIn(installed(folder))).toEqual(filesIn(join(source, folder)));
    expect(filesIn(installed('dist/console'))).toContain('index.html');
    const programs = readdirSync(join(home, 'node_modules/.bin')).filter((name) => name.endsWith('steward'));
    expect(programs.sort()).toEqual(['kubectl-steward', 'kubectl_complete-steward', 'steward']);
  });

  test('its sandbox runs the main job', async () => {
    expect(await steward('sandbox', '--once')).toMatch(/keystore\.v1\.1\.0/);
  });

  test("the manual's example of the library compiles strictly, and prints what the manual says", async () => {
    const blocks = readFileSync(packagePath('docs/library.md'), 'utf8').split(/^```\w*\n/m);
    const [, example, , output] = blocks;
    const misuse =
      "// @ts-expect-error\nexport const misuse = () => render({ bundle: 'keystore' }, { namespace: 1 });\n";
    writeFileSync(join(home, 'example.ts'), example + misuse);
    const compilerOptions = {
      strict: true,
      module: 'nodenext',
      target: 'es2022',
      types: [],
      skipLibCheck: false,
    };
    writeFileSync(join(home, 'tsconfig.json'), JSON.stringify({ compilerOptions, files: ['example.ts'] }));
    await run(home, packagePath('node_modules/.bin/tsc'));
    expect(await run(home, process.execPath, 'example.js')).toBe(output);
  });
});
