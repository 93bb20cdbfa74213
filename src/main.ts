#!/usr/bin/env node
import { constants } from 'node:os';
import { runProgram } from './cli/program.ts';

// As a container's first process, it would otherwise ignore a signal that no command is listening for.
for (const name of process.pid === 1 ? (['SIGINT', 'SIGTERM'] as const) : []) {
  process.on(name, () => process.listenerCount(name) > 1 || process.exit(128 + constants.signals[name]));
}

process.exitCode = await runProgram(process.argv);
