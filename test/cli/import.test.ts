import { spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { deployment, fixture, folderWith, object } from '../import/importing.ts';
import { STEWARD } from '../support/manager.ts';

const steward = (args, env = {}) =>
  spawnSync(process.execPath, [STEWARD, ...args], { encoding: 'utf8', env: { ...process.env, ...env } });

test('it says what it made, what that upgrades from, and what it left out', () => {
  const source = folderWith({
    'all.yaml': [deployment('a'), object('policy/v1beta1', 'PodSecurityPolicy', 'b\u001B[2J')],
  });
  const into = folderWith();
  steward(['import', source, '--package', 'shop', '--version', '1.0.0', '--into', into]);
  expect(
    steward(['import', source, '--package', 'shop', '--version', '1.1.0', '--into', into]),
  ).toMatchObject({
    status: 0,
    stdout: `Imported shop.v1.1.0 from plain manifests into ${into}/shop/1.1.0.
  Objects: 1 Deployment
  Upgrades from: shop.v1.0.0

Changed or left out:
  - PodSecurityPolicy b\\u001b[2J is left out, because Kubernetes no longer serves policy/v1beta1 PodSecurityPolicy.
`,
  });
  expect(steward(['catalog', 'validate', into])).toMatchObject({ status: 0 });
});

test('without helm, it says to install it', () => {
  const env = { PATH: folderWith(), XDG_CACHE_HOME: folderWith() };
  expect(steward(['import', fixture('beacon'), '--into', folderWith()], env)).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/^steward: helm is not on PATH.*Install helm\.\n$/),
  });
});
