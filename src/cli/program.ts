import { Command } from 'commander';
import { messageOf } from '../text/errors.ts';
import { printable } from '../text/printable.ts';
import { addBrowseCommands } from './browse.ts';
import { addCatalogCommand } from './catalog.ts';
import { addImportCommand } from './import.ts';
import { addRenderCommand } from './render.ts';
import { addResolveCommand } from './resolve.ts';
import { addRunCommand } from './run.ts';
import { addSandboxCommand } from './sandbox.ts';
import { addSetupCommand } from './setup.ts';

/** Runs the command line and gives its exit code. Commands import their work lazily, to keep `--help` quick. */
export async function runProgram(argv: string[]): Promise<number> {
  const program = new Command('steward')
    .description('Installs, upgrades, scopes and removes Kubernetes operators.')
    .showHelpAfterError('Run with --help to see the options.');
  addBrowseCommands(program);
  addSandboxCommand(program);
  addSetupCommand(program);
  addRunCommand(program);
  addResolveCommand(program);
  addRenderCommand(program);
  addCatalogCommand(program);
  addImportCommand(program);

  try {
    await program.parseAsync(argv);
    return Number(process.exitCode ?? 0);
  } catch (error) {
    console.error(`steward: ${printable(messageOf(error))}`);
    return 1;
  }
}
