import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { catalog, cel, needs, needsApi, provides } from '../resolve/world.ts';

const folder = mkdtempSync(join(tmpdir(), 'steward-resolve-'));
afterAll(() => rmSync(folder, { recursive: true }));

const metadata = (value) => ({ type: 'olm.csv.metadata', value });
const { content } = catalog({
  app1: [],
  app2: [needs('db', '>=2.0.0'), needsApi('Queue')],
  app3: [
    { channels: ['fast'] },
    metadata({ minKubeVersion: '1.31.0', installModes: [{ type: 'AllNamespaces', supported: true }] }),
  ],
  db1: [],
  db2: [needs('certs')],
  queue1: [provides('Queue'), needs('certs')],
  certs1: [],
  loud1: [cel('false', 'Beware \u001B[2J\u009B')],
});
const blobs = [...content.packages.values()].flatMap(({ name, defaultChannel, channels, bundles }) => [
  { schema: 'olm.package', name, defaultChannel },
  ...channels.map((channel) => ({
    schema: 'olm.channel',
    package: name,
    name: channel.name,
    entries: channel.entries,
  })),
  ...bundles.map((bundle) => ({
    schema: 'olm.bundle',
    package: name,
    name: bundle.name,
    image: bundle.content.image,
    properties: bundle.properties,
  })),
]);
mkdirSync(join(folder, 'shop'));
writeFileSync(join(folder, 'shop/catalog.json'), blobs.map((blob) => JSON.stringify(blob)).join('\n'));

function steward(args: string[], input?: string | Buffer) {
  const command = ['dist/main.js', 'resolve', '--catalog', join(folder, 'shop'), ...args];
  return spawnSync(process.execPath, command, { input, encoding: 'utf8' });
}

describe('for people', () => {
  test('a tree shows why each bundle is there', () => {
    const { stdout, status } = steward(['app']);
    expect(stdout).toMatchInlineSnapshot(`
      "app: install app2 (channel stable)
      ├─ db2 (channel stable), for db >=2.0.0
      │  └─ certs1 (channel stable), for certs >=0.0.0
      └─ queue1 (channel stable), for API Queue.v1.x.io
         └─ certs1 (see above), for certs >=0.0.0

      4 bundles to install.
      "
    `);
    expect(status).toBe(0);
  });

  test('upgrades, blockers and failures are shown together', () => {
    const { stdout, status } = steward([
      'app',
      'certs',
      'dbb',
      'queue',
      ...['app1', 'certs1', 'db1'].flatMap((name) => ['--installed-csv', name]),
    ]);
    expect(stdout).toMatchInlineSnapshot(`
      "app: keep app1
        app 2.0.0 is available, but is blocked.
        app 2.0.0 requires db >=2.0.0.
        db 1.0.0 is installed, and has no Subscription to move it.
        Only one version of db can be installed.
        To fix this, uninstall db 1.0.0 or give it a Subscription.
      certs: keep certs1, which is up to date
      queue: install queue1 (channel stable)
      └─ certs1 (installed), for certs >=0.0.0

      dbb cannot be resolved:
        There is no package "dbb" in catalog shop. Did you mean db?
        To fix this, correct spec.name.

      1 bundle to install.
      "
    `);
    expect(status).toBe(1);
  });

  test.each([
    [['app', '--channel', 'fast'], 'app: install app3'],
    [['app/fast', '--channel', 'stable'], 'app: install app3'],
    [['app@^1'], 'app: install app1'],
    [['app', '--package-version', '1.0.0'], 'app: install app1'],
    [['app', '--starting-csv', 'app1'], 'app: install app1'],
    [['app', '--installed-csv', 'app1'], 'app: upgrade app1 to app2'],
    [['certs', '--installed-csv', 'db2'], 'certs: install certs1'],
    [['app/fast', '--kube-version', '1.30'], 'app 3.0.0 needs Kubernetes 1.31.0 or later'],
    [['app/fast', '--install-mode', 'OwnNamespace'], 'app 3.0.0 does not support install mode OwnNamespace'],
    [
      ['app', '--installed-csv', 'app.v0.9.0'],
      'No upgrade in channel stable leads there from the installed app 0.9.0',
    ],
  ])('%j', (args, expected) => {
    expect(steward(args).stdout).toContain(expected);
  });

  test.each([
    [[], 'name one or more packages, or give --batch'],
    [['app', '--batch', '-'], 'but not both'],
    [['--batch', '-', '--channel', 'fast'], 'cannot be used with'],
    [['app', 'db', '--starting-csv', 'app1'], '--starting-csv needs a single package'],
    [['app', '--kube-version', 'new'], 'Write it like 1.30'],
    [['app', '--installed-csv', 'apq1'], 'Did you mean app1?'],
    [['@1'], 'does not name a package'],
    [['--batch', 'absent.jsonl'], 'Cannot read absent.jsonl'],
  ])('%j is refused', (args, expected) => {
    expect(steward(args, '')).toMatchObject({
      status: 1,
      stdout: '',
      stderr: expect.stringContaining(expected),
    });
  });

  test("a catalog's text cannot steer the terminal, and stays intact in JSON", () => {
    expect(steward(['loud']).stdout).toContain(String.raw`Beware \u001b[2J\u009b`);
    const { stdout } = steward(['loud', '-o', 'json']);
    expect(stdout).not.toContain('\u009B');
    expect(JSON.parse(stdout).failed[0].message).toContain('Beware \u001B[2J\u009B');
  });
});

test('JSON lists bundles in the order of installing', () => {
  const certs = { name: 'certs1', package: 'certs', version: '1.0.0', channel: 'stable' };
  expect(JSON.parse(steward(['db', 'nope', '-o', 'json']).stdout)).toMatchObject({
    resolved: [
      {
        subscriptions: ['db'],
        install: [
          { ...certs, batch: 1, subscriptions: [] },
          {
            name: 'db2',
            replaces: 'db1',
            batch: 2,
            requires: [{ requirement: 'certs >=0.0.0', metBy: 'certs1' }],
          },
        ],
        blocked: [],
      },
    ],
    failed: [
      { subscriptions: ['nope'], failure: { reason: 'ConstraintsNotSatisfiable', kind: 'unknown-package' } },
    ],
  });
});

describe('--batch', () => {
  const questions = [
    { subscriptions: [{ package: 'app', channel: 'stable', startingCSV: null }], note: 'ignored' },
    { subscriptions: [{ package: 'certs', installedCSV: 'certs1' }] },
    { subscriptions: [{ package: 'certs' }, { package: 'db', channel: 'nightly' }] },
  ].map((question) => JSON.stringify(question));
  const answers = [
    { install: ['app2', 'certs1', 'db2', 'queue1'] },
    { install: [] },
    { install: null, error: expect.stringContaining('Package db has no channel "nightly"') },
  ];
  const linesOf = ({ stdout }) =>
    stdout
      .trimEnd()
      .split('\n')
      .map((line) => JSON.parse(line));

  test.each([
    ['plain', `${questions.join('\n')}\n`],
    ['with a byte order mark, CRLF and blank lines', `\uFEFF${questions.join('\r\n \r\n')}`],
    ['in UTF-16', Buffer.from(`\uFEFF${questions.join('\r\n')}\r\n`, 'utf16le')],
    ['in big-endian UTF-16', Buffer.from(`\uFEFF${questions.join('\r\n')}\r\n`, 'utf16le').swap16()],
  ])('answers each line of a file, %s', (_, input) => {
    writeFileSync(join(folder, 'questions.jsonl'), input);
    const result = steward(['--batch', join(folder, 'questions.jsonl')]);
    expect(linesOf(result)).toEqual(answers);
    expect(result.status).toBe(0);
  });

  test('keeps in step after a line that it cannot read, and then fails', () => {
    const result = steward(
      ['--batch', '-'],
      ['{"subscriptions": [', '{"subscriptions": [{"package": 1}]}', questions[1]].join('\n'),
    );
    expect(linesOf(result)).toEqual([
      { install: null, error: expect.stringMatching(/^Line 1 is not JSON/) },
      { install: null, error: expect.stringMatching(/^Line 2 has a "package" that is not in quotes/) },
      answers[1],
    ]);
    expect(result).toMatchObject({ status: 1, stderr: expect.stringContaining('Line 1') });
  });

  test('refuses a line without end', () => {
    expect(steward(['--batch', '-'], 'x'.repeat(1_100_000)).stderr).toContain(
      'a line is longer than 1000000 characters',
    );
  });
});
