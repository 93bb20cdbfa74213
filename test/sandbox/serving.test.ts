import { once } from 'node:events';
import { createServer } from 'node:net';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { onFreePort, untilServing } from '../../src/sandbox/serving.ts';
import { Workspace } from '../../src/sandbox/workspace.ts';

const { signal } = new AbortController();
const never = async () => false;

let workspace;
beforeEach(() => {
  workspace = new Workspace('steward-test-');
});
afterEach(() => workspace.close());

test('a program that dies is reported with the tail of its log', async () => {
  const program = workspace.start('counter', '/bin/sh', ['-c', 'seq 100; exit 7'], process.env);
  await expect(untilServing(program, never, signal)).rejects.toThrow(
    /^counter exited with code 7\. Its log ends with:\n {2}86\n.*100$/s,
  );
});

test('a program that cannot start is reported', async () => {
  const program = workspace.start('ghost', workspace.path('ghost'), [], {});
  await expect(untilServing(program, never, signal)).rejects.toThrow(/ghost could not be started.*ENOENT/);
});

test('a server that loses the race for a port gets another', async () => {
  const competitor = createServer((socket) => socket.destroy());
  const ports: number[] = [];
  await onFreePort(async (port) => {
    if (ports.push(port) === 1) await once(competitor.listen(port, '127.0.0.1'), 'listening');
    const script = `require('http').createServer((_, reply) => reply.end()).listen(${port}, '127.0.0.1')`;
    const program = workspace.start('server', process.execPath, ['-e', script], {});
    await untilServing(
      program,
      async (timeout) => (await fetch(`http://127.0.0.1:${port}`, { signal: timeout })).ok,
      signal,
    );
  });
  competitor.close();
  expect(new Set(ports).size).toBe(2);
});
