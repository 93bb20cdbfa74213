import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo, Server } from 'node:net';
import { messageOf } from '../text/prose.ts';

export interface Address {
  host: string;
  port: number;
}

export interface Probes {
  /** `HOST:PORT`, as bound. */
  address: string;
  /** Why the manager is not ready. */
  notReady: string | undefined;
  /** Answers a scrape, in Prometheus's text format. */
  metrics: () => Promise<string>;
  close(): void;
}

export function parseAddress(text: string, flag = '--listen'): Address {
  const [, bracketed, plain, port] = /^(?:\[(.+)\]|([^:]*)):(\d{1,5})$/.exec(text) ?? [];
  if (!port || Number(port) > 65535) {
    throw new Error(`${flag} takes HOST:PORT, such as 127.0.0.1:8081 or :8081, but was given "${text}".`);
  }
  return { host: bracketed ?? plain ?? '', port: Number(port) };
}

/** Gives `HOST:PORT`, as bound. */
export async function bind(server: Server, { host, port }: Address): Promise<string> {
  await once(server.listen(port, host || undefined), 'listening');
  return `${host.includes(':') ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`;
}

/** Serves `/healthz`, which answers while the process is responsive, `/readyz` and `/metrics`. */
export async function serveProbes(address: Address): Promise<Probes> {
  const server = createServer((request, response) => {
    const path = request.url?.split('?')[0];
    if (path === '/metrics') void answerScrape(probes, response);
    else if (path === '/readyz' && probes.notReady) answer(response, 503, `${probes.notReady}\n`);
    else if (path === '/readyz' || path === '/healthz') answer(response, 200, 'ok\n');
    else answer(response, 404, 'Only /healthz, /readyz and /metrics are served.\n');
  });
  const probes: Probes = {
    address: '',
    notReady: 'Starting.',
    metrics: async () => '',
    close: () => server.close().closeAllConnections(),
  };
  probes.address = await bind(server, address);
  return probes;
}

async function answerScrape(probes: Probes, response: ServerResponse): Promise<void> {
  try {
    answer(response, 200, await probes.metrics(), 'text/plain; version=0.0.4');
  } catch (error) {
    answer(response, 500, `${messageOf(error)}\n`);
  }
}

function answer(response: ServerResponse, status: number, body: string, type = 'text/plain'): void {
  response.writeHead(status, { 'content-type': `${type}; charset=utf-8` }).end(body);
}
