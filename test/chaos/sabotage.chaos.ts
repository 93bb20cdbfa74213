// Shows that each check can fail, by running a build that has been broken on purpose.
import { execFileSync } from 'node:child_process';
import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { TRAP } from './packages.ts';
import { play } from './play.ts';
import { TEAMS } from './story.ts';
import { fairWeather } from './weather.ts';

const [first, second] = TEAMS;
const round = (move, team, pkg, release) => [{ move, team, pkg, release, removal: 'Uninstall' }];
const cameAndWent = [round('subscribe', first, 'plain', 1), round('remove', first, 'plain', 1)];

function buildWith(file, sound, broken) {
  const folder = mkdtempSync(join(tmpdir(), 'steward-sabotage-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const path of ['src', 'scripts', 'package.json', 'tsconfig.json'])
    cpSync(path, join(folder, path), { recursive: true });
  symlinkSync(resolve('node_modules'), join(folder, 'node_modules'));
  const source = readFileSync(join('src', file), 'utf8');
  expect(source).toContain(sound);
  writeFileSync(join(folder, 'src', file), source.replace(sound, broken));
  execFileSync(process.execPath, ['scripts/build.js'], { cwd: folder });
  return join(folder, 'dist/main.js');
}

test.for([
  {
    flaw: 'removal deletes CRDs',
    change: ['install/removal.ts', 'isKept(live) || isKind(live, crds)', 'isKept(live)'],
    story: cameAndWent,
    finding: /Custom resource .* is lost/,
  },
  {
    flaw: 'no CRD change is held',
    change: ['install/crd-upgrades.ts', 'if (held.length > 0) throw', 'if (false) throw'],
    story: [round('subscribe', first, 'hooked', TRAP - 1), round('upgrade', first, 'hooked', TRAP)],
    finding: /A field of .* is lost/,
  },
  {
    flaw: 'policies are ignored',
    change: ['install/policy/vetting.ts', 'if (policies.length === 0)', 'if (true)'],
    story: [round('subscribe', first, 'plain', TRAP)],
    finding: /plain holds .*secrets/,
  },
  {
    flaw: 'the last install to come writes the CRD',
    change: ['install/claim.ts', 'if (!prefersLive)', 'if (true)'],
    story: [round('subscribe', first, 'plain', 2), round('subscribe', second, 'plain', 1)],
    finding: /went back from release 2 to 1/,
  },
  {
    flaw: 'removal leaves cluster-scoped objects',
    change: ['install/removal.ts', 'if (!resource) return;', 'if (!resource?.namespaced) return;'],
    story: cameAndWent,
    finding: /ClusterRoleBinding .* but without faults undefined/,
  },
  {
    flaw: 'every status has a new time',
    change: [
      'controllers/status.ts',
      'return sameJson(unchanged, previous) ? unchanged : at(timestamp())',
      'return at(new Date().toISOString())',
    ],
    story: [],
    finding: /the manager keeps writing/,
  },
])('it is noticed when $flaw', async ({ change: [file, sound, broken], story, finding }) => {
  const program = buildWith(file, sound, broken);
  const outcome = play({
    seed: 'none',
    story,
    weather: fairWeather,
    program,
    replicas: ['a'],
    patience: 30_000,
  });
  await expect(outcome).rejects.toThrow(finding);
});
