import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import manifest from '../../package.json' with { type: 'json' };
import { createProgram } from '../../src/cli/program.ts';
import { STEWARD } from '../support/manager.ts';

test("--version prints the package's version", () => {
  expect(execFileSync(process.execPath, [STEWARD, '--version'], { encoding: 'utf8' })).toBe(
    `${manifest.version}\n`,
  );
});

test.each(['install', 'upgrade'])('%s keeps its own --version', (name) => {
  const program = createProgram().exitOverride();
  const command = program.commands.find((one) => one.name() === name)!.action(() => {});
  program.parse([name, 'keystore', '--version', '^1'], { from: 'user' });
  expect(command.opts().version).toBe('^1');
});
