import dns from 'node:dns';
import { once } from 'node:events';
import { connect } from 'node:net';
import { Worker } from 'node:worker_threads';
import { expect, onTestFinished, test, vi } from 'vitest';
import { FULL_ACCESS } from '../../src/sources/access.ts';
import { Http } from '../../src/sources/oci/http.ts';

/** It accepts nothing until it is woken. */
const SLEEPING_SERVER = `
const { parentPort, workerData } = require('node:worker_threads');
const server = require('node:http').createServer((_, response) => response.end());
server.listen({ host: '127.0.0.1', port: 0, backlog: 1 }, () => {
  parentPort.postMessage(server.address().port);
  Atomics.wait(workerData, 0, 0);
});`;

test.runIf(process.platform === 'linux')(
  'a slow IPv4 address is not given up for an IPv6 one that leads nowhere',
  async () => {
    const alarm = new Int32Array(new SharedArrayBuffer(4));
    const server = new Worker(SLEEPING_SERVER, { eval: true, workerData: alarm });
    const [port] = await once(server, 'message');
    // With its queue full, Linux drops the next attempt to connect, which is repeated a second later.
    const queued = [connect(port, '127.0.0.1'), connect(port, '127.0.0.1')];
    await Promise.all(queued.map((socket) => once(socket, 'connect')));

    const lookup = vi.spyOn(dns, 'lookup').mockImplementation(((_name, _options, answer) => {
      process.nextTick(answer, null, [
        { address: '127.0.0.1', family: 4 },
        { address: '::1', family: 6 },
      ]);
      setImmediate(() => (Atomics.store(alarm, 0, 1), Atomics.notify(alarm, 0)));
    }) as any);
    onTestFinished(async () => {
      lookup.mockRestore();
      for (const socket of queued) socket.destroy();
      await server.terminate();
    });

    const http = new Http({ access: FULL_ACCESS, env: {} });
    const reply = await http.send({ method: 'GET', url: new URL(`http://localhost:${port}`) });
    reply.message.destroy();
    expect(reply.status).toBe(200);
    expect(lookup).toHaveBeenCalledOnce();
  },
);
