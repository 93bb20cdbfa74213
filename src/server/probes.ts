import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo, Server } from 'node:net';

export interface Address {
  host: string;
  port: number;
}

export interface Probes {
  /** `HOST:PORT`, as bound. */
  address: string;
  /** Why the manager is not ready. */
  obstacle: string | undefined;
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

/** Serves `/healthz`, which answers while the process is responsive, and `/readyz`. */
export async function serveProbes(address: Address): Promise<Probes> {
  const server = createServer((request, response) => {
    const path = request.url?.split('?')[0];
    const obstacle = path === '/readyz' ? probes.obstacle : undefined;
    const isProbe = path === '/readyz' || path === '/healthz';
    response.writeHead(isProbe ? (obstacle ? 503 : 200) : 404, {
      'content-type': 'text/plain; charset=utf-8',
    });
    response.end(`${isProbe ? (obstacle ?? 'ok') : 'Only /healthz and /readyz are served.'}\n`);
  });
  const probes: Probes = {
    address: '',
    obstacle: 'Starting.',
    close() {
      server.close();
      server.closeAllConnections();
    },
  };
  probes.address = await bind(server, address);
  return probes;
}
