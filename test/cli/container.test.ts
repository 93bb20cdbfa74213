import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { STEWARD } from '../support/manager.ts';

const AS_FIRST_PROCESS = ['--map-root-user', '--pid', '--fork', '--kill-child'];
const mayUnshare = spawnSync('unshare', [...AS_FIRST_PROCESS, 'true']).status === 0;

test.skipIf(!mayUnshare)("SIGTERM ends a command that is a container's first process", async () => {
  const silentServer = createServer((socket) => socket.on('error', () => {})).listen(0, '127.0.0.1');
  await once(silentServer, 'listening');
  const folder = mkdtempSync(join(tmpdir(), 'steward-container-'));
  const kubeconfig = {
    'current-context': 'silent',
    contexts: [{ name: 'silent', context: { cluster: 'silent' } }],
    clusters: [
      { name: 'silent', cluster: { server: `http://127.0.0.1:${(silentServer.address() as any).port}` } },
    ],
  };
  writeFileSync(join(folder, 'config'), JSON.stringify(kubeconfig));
  const outer = spawn('unshare', [
    ...AS_FIRST_PROCESS,
    process.execPath,
    STEWARD,
    'setup',
    `--kubeconfig=${folder}/config`,
  ]);
  onTestFinished(() => {
    outer.kill('SIGKILL');
    silentServer.close();
    rmSync(folder, { recursive: true });
  });

  await once(silentServer, 'connection');
  process.kill(
    Number.parseInt(readFileSync(`/proc/${outer.pid}/task/${outer.pid}/children`, 'utf8')),
    'SIGTERM',
  );
  await expect.poll(() => outer.exitCode).toBe(143);
});
