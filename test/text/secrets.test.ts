import { expect, test } from 'vitest';
import { withoutDumps, withoutUserInfo } from '../../src/text/secrets.ts';

const DIGEST = `sha256:${'1'.repeat(64)}`;

test.each([
  ['me:p@ss/word@example.com:5000/team/name:1', '***@example.com:5000/team/name:1'],
  [`me:word@example.com/name@${DIGEST}`, `***@example.com/name@${DIGEST}`],
  ['https://token@[::1]:6443', 'https://***@[::1]:6443'],
  [`example.com:5000/name:1@${DIGEST}`, `example.com:5000/name:1@${DIGEST}`],
  ['teams/a@b/catalog', 'teams/a@b/catalog'],
])('the address %s is shown as %s', (address, shown) => {
  expect(withoutUserInfo(address)).toBe(shown);
});

test.each([
  [
    '.env: expected list, got &{map[A:b]}\n.x: unknown',
    '.env: expected list, got something else\n.x: unknown',
  ],
  [
    'spec.template: Invalid value: {"Spec":{"Containers":[{"Env":[{"Value":"b"}]}]}}: field is immutable',
    'spec.template: Invalid value: (not shown): field is immutable',
  ],
  ['patch: Invalid value: "{\\"data\\":{\\"a\\":1}}": bad', 'patch: Invalid value: (not shown): bad'],
  [
    'spec.selector: Invalid value: {"app":"b"}: immutable',
    'spec.selector: Invalid value: {"app":"b"}: immutable',
  ],
])('the complaint %j is shown as %j', (message, shown) => {
  expect(withoutDumps(message)).toBe(shown);
});
