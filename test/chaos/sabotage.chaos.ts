// Shows that each check can fail, by running a build that has been broken on purpose.
import { execFileSync } from 'node:child_process';
import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { TRAP } from './packages.ts';
import { play } from './play.ts';
import { TEAMS } from './story.ts';
import { fairSchedule, only } from './fault-schedule.ts';

const [first, second] = TEAMS;
const round = (move, team, pkg, release) => [{ move, team, pkg, release, removal: 'Uninstall' }];
const cameAndWent = [round('subscribe', first, 'plain', 1), round('remove', first, 'plain', 1)];

function buildWith(changes) {
  const folder = mkdtempSync(join(tmpdir(), 'steward-sabotage-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const path of ['src', 'scripts', 'package.json', 'tsconfig.json'])
    cpSync(path, join(folder, path), { recursive: true });
  symlinkSync(resolve('node_modules'), join(folder, 'node_modules'));
  for (const [file, sound, broken] of changes) {
    const source = readFileSync(join('src', file), 'utf8');
    expect(source).toContain(sound);
    writeFileSync(join(folder, 'src', file), source.replace(sound, broken));
  }
  execFileSync(process.execPath, ['scripts/build.js'], { cwd: folder });
  return join(folder, 'dist/main.js');
}

test.for([
  {
    flaw: 'removal deletes CRDs',
    changes: [['apply/remove/retention.ts', ' || groupKindOf(live) === groupKindOf(crds)', '']],
    story: cameAndWent,
    finding: /Custom resource .* is lost/,
  },
  {
    flaw: 'a deletion takes its dependents along',
    changes: [
      [
        'apply/remove/deletion.ts',
        'await orphanAhead(objects, cluster, isOfChildKind);',
        'for (const one of objects) await cluster.client.delete(await cluster.apis.resourceFor(one.apiVersion, one.kind), one.metadata); return;',
      ],
    ],
    story: cameAndWent,
    finding: /, which .* owned, is lost/,
  },
  {
    flaw: 'removal deletes a Secret with stored keys',
    changes: [
      [
        'apply/remove/retention.ts',
        'storedKeysOf(whole as Manifest).length > 0',
        "whole.kind !== 'Secret' && $&",
      ],
    ],
    story: cameAndWent,
    finding: /Key round-1 of Secret ants\/plain-keys is lost/,
  },
  {
    flaw: 'a deleted CSV takes its dependents along',
    changes: [['actions/retire.ts', 'if (!isOrphaning(csv)) await deleteObjects([csv], cluster);', '']],
    // The garbage collector takes up to half a minute to learn of CSVs.
    story: ['subscribe', ...Array(12).fill('configure')].map((move) => round(move, first, 'plain', 1)),
    schedule: only('delete a CSV'),
    finding: /(owned,|owned-\d+ of plain) is lost/,
  },
  {
    flaw: 'a deleted policy lifts its limits',
    changes: [['state/teams/policies.ts', 'return lapsed.length > 0 ?', 'return false ?']],
    story: [round('subscribe', first, 'plain', TRAP), round('configure', first, 'plain', TRAP)],
    schedule: only('delete a policy'),
    finding: /plain holds .*secrets/,
  },
  {
    flaw: 'no CRD change is blocked',
    changes: [['apply/crd/review.ts', 'if (unsafe.length > 0) throw', 'if (false) throw']],
    story: [round('subscribe', first, 'hooked', TRAP - 1), round('upgrade', first, 'hooked', TRAP)],
    finding: /A field of .* is lost/,
  },
  {
    flaw: 'policies are ignored',
    changes: [['plan/policy/check.ts', 'if (policies.length === 0)', 'if (true)']],
    story: [round('subscribe', first, 'plain', TRAP)],
    finding: /plain holds .*secrets/,
  },
  {
    flaw: 'the last install to come writes the CRD',
    changes: [
      ['apply/ownership/claim.ts', 'if (!prefersLive)', 'if (true)'],
      ['apply/crd/review.ts', 'forLaterRelease(releases, cluster)', 'check(shipped)'],
    ],
    story: [round('subscribe', first, 'needy', 2), round('subscribe', second, 'needy', 1)],
    finding: /went back from release 2 to 1/,
  },
  {
    flaw: 'removal leaves cluster-scoped objects',
    changes: [
      [
        'apply/remove/removal.ts',
        'if (!resource) return undefined;',
        'if (!resource?.namespaced) return undefined;',
      ],
    ],
    story: cameAndWent,
    finding: /ClusterRoleBinding .* but without faults undefined/,
  },
  {
    flaw: 'an edited setting is put back',
    changes: [
      ['apply/other-writers/policy.ts', "const stays = fieldClass === 'setting'", 'const stays = false'],
    ],
    story: [round('subscribe', first, 'plain', 1)],
    finding: /ConfigMap key in ants\/plain-config is lost/,
  },
  {
    flaw: 'an upgrade drops what was added to a list',
    changes: [['apply/other-writers/policy.ts', '...(recorded?.added ?? []), ', '']],
    story: [round('subscribe', first, 'needy', 1), round('upgrade', first, 'needy', 2)],
    finding: /pull secret in ants\/needy is lost/,
  },
  {
    flaw: 'a changed value is not reverted',
    changes: [
      ['apply/other-writers/policy.ts', 'const value = stays ? theirs', 'const value = true ? theirs'],
    ],
    story: Array(3).fill(round('subscribe', first, 'plain', 1)),
    schedule: only('change an object'),
    finding: /(Deployment|Role) ants\/.* but without faults/,
  },
  {
    flaw: 'every status has a new time',
    changes: [
      [
        'meta/conditions.ts',
        'return sameJson(unchanged, previous) ? unchanged : at(timestamp())',
        'return at(new Date().toISOString())',
      ],
    ],
    story: [],
    finding: /keeps writing/,
  },
])('it is noticed when $flaw', async ({ changes, story, schedule = fairSchedule, finding }: any) => {
  const program = buildWith(changes);
  const outcome = play({
    seed: 'none',
    story,
    schedule,
    program,
    replicas: ['a'],
    timeout: 30_000,
  });
  await expect(outcome).rejects.toThrow(finding);
});
