import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import http, { type IncomingMessage, type ServerResponse } from 'node:http';
import https from 'node:https';
import type { AddressInfo } from 'node:net';
import { pipeline } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import type { Connection } from '../../src/kube/config.ts';

export interface SeenRequest {
  method: string;
  path: string;
  query: URLSearchParams;
  isWatch: boolean;
}

interface Reply {
  status: number;
  headers: string[];
  body: Buffer;
}

export type Fault =
  /** Answers in the API server's place. */
  | { status: number; headers?: Record<string, string>; body?: string }
  /** Forwards the request once the promise resolves. */
  | { after: Promise<unknown> }
  /** Decides when to forward it, and sees the whole reply first. Giving none drops the connection. */
  | { around: (forward: () => Promise<Reply>) => Promise<Reply | undefined> }
  /** Drops the connection without forwarding. */
  | 'reset'
  /** Lets the server act, and then drops the connection. */
  | 'lose-reply'
  /** Never answers. */
  | 'hang';

/** Plain HTTP on loopback in front of an API server. It adds the credentials itself. */
export async function startFaultProxy(upstream: Connection) {
  const { agent, authorization } = await upstream.credentials();
  Object.assign(agent, { keepAlive: true });
  const requests: SeenRequest[] = [];
  const rules = new Set<{ matches: (request: SeenRequest) => boolean; fault: Fault; times: number }>();
  const watches = new Map<ServerResponse, { seen: SeenRequest; reply: IncomingMessage }>();
  let connections = 0;

  function send(request: IncomingMessage, response: ServerResponse): Promise<IncomingMessage> {
    const headers = { ...request.headersDistinct, host: new URL(upstream.server).host };
    const options = {
      agent,
      method: request.method,
      headers: { ...headers, ...(authorization && { authorization }) },
    };
    return new Promise((resolve, reject) => {
      if (response.closed) return reject(new Error('the caller has gone'));
      const outgoing = https.request(upstream.server + request.url, options, resolve).on('error', reject);
      response.on('close', () => response.writableFinished || outgoing.destroy());
      pipeline(request, outgoing, () => {});
    });
  }

  async function relay(request: IncomingMessage, response: ServerResponse, seen: SeenRequest) {
    const reply = await send(request, response);
    response.writeHead(reply.statusCode!, reply.rawHeaders);
    if (seen.isWatch) {
      response.flushHeaders();
      watches.set(response, { seen, reply });
      response.on('close', () => watches.delete(response));
    }
    reply.on('error', () => response.destroy()).pipe(response);
  }

  async function answer(
    request: IncomingMessage,
    response: ServerResponse,
    seen: SeenRequest,
    fault?: Fault,
  ) {
    const forward = async () => {
      const reply = await send(request, response);
      return { status: reply.statusCode!, headers: reply.rawHeaders, body: await buffer(reply) };
    };
    if (fault === undefined) await relay(request, response, seen);
    else if (fault === 'lose-reply') await send(request, response).then(() => response.destroy());
    else if (fault === 'reset') request.socket.resetAndDestroy();
    else if (fault === 'hang') request.resume();
    else if ('after' in fault) await fault.after.then(() => relay(request, response, seen));
    else if ('status' in fault) response.writeHead(fault.status, fault.headers).end(fault.body);
    else {
      const reply = await fault.around(forward);
      if (reply) response.writeHead(reply.status, reply.headers).end(reply.body);
      else response.destroy();
    }
  }

  const server = http.createServer({ keepAliveTimeout: 0 }, (request, response) => {
    const { pathname: path, searchParams: query } = new URL(request.url!, 'http://proxy');
    const seen = { method: request.method!, path, query, isWatch: query.has('watch') };
    requests.push(seen);
    const rule = [...rules].find(({ matches }) => matches(seen));
    if (rule && --rule.times === 0) rules.delete(rule);
    answer(request, response, seen, rule?.fault).catch(() => response.destroy());
  });
  server.on('connection', () => connections++);
  await once(server.listen(0, '127.0.0.1'), 'listening');

  const connection: Connection = {
    server: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    credentials: async () => ({ agent: new http.Agent(), certificates: '' }),
  };
  return {
    connection,
    requests,
    connections: () => connections,
    openWatches: () => watches.size,
    /** The first rule that matches applies. Gives a function that lifts the rule. */
    inject(matches: (request: SeenRequest) => boolean, fault: Fault, times = Infinity) {
      const rule = { matches, fault, times };
      rules.add(rule);
      return () => void rules.delete(rule);
    },
    resetWatches() {
      for (const response of watches.keys()) response.socket?.resetAndDestroy();
    },
    /** Open watches stay open, and carry nothing more until they are resumed. */
    stallWatches(matches: (request: SeenRequest) => boolean = () => true) {
      const stalled = [...watches].filter(([, { seen, reply }]) => matches(seen) && !reply.isPaused());
      for (const [response, { reply }] of stalled) reply.unpipe(response);
      return {
        count: stalled.length,
        resume: () => stalled.forEach(([response, { reply }]) => reply.pipe(response)),
      };
    },
    /** Writes a kubeconfig that leads here. */
    kubeconfig(file: string) {
      const clusters = [{ name: 'proxy', cluster: { server: connection.server } }];
      const contexts = [{ name: 'proxy', context: { cluster: 'proxy' } }];
      writeFileSync(file, JSON.stringify({ clusters, contexts, 'current-context': 'proxy' }));
      return file;
    },
    async stop() {
      server.close().closeAllConnections();
      agent.destroy();
      await once(server, 'close');
    },
  };
}
