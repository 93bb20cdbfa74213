import { once } from 'node:events';
import http, { type IncomingMessage, type ServerResponse } from 'node:http';
import https from 'node:https';
import type { AddressInfo } from 'node:net';
import { pipeline } from 'node:stream';
import type { Connection } from '../../src/kube/config.ts';

export interface SeenRequest {
  method: string;
  path: string;
  query: URLSearchParams;
  isWatch: boolean;
}

export type Fault =
  /** Answers in the API server's place. */
  | { status: number; headers?: Record<string, string>; body?: string }
  /** Forwards the request once the promise resolves. */
  | { after: Promise<unknown> }
  /** Drops the connection without forwarding. */
  | 'reset'
  /** Lets the server act, and then drops the connection. */
  | 'lose-reply'
  /** Never answers. */
  | 'hang';

export type FaultProxy = Awaited<ReturnType<typeof startFaultProxy>>;

/** Plain HTTP on loopback in front of an API server. It adds the credentials itself. */
export async function startFaultProxy(upstream: Connection) {
  const { agent, authorization } = await upstream.credentials();
  Object.assign(agent, { keepAlive: true });
  const requests: SeenRequest[] = [];
  const rules = new Set<{ matches: (request: SeenRequest) => boolean; fault: Fault; times: number }>();
  const watches = new Map<ServerResponse, IncomingMessage>();
  let connections = 0;

  function forward(request: IncomingMessage, response: ServerResponse, seen: SeenRequest, loseReply = false) {
    const headers = { ...request.headersDistinct, host: new URL(upstream.server).host };
    const options = {
      agent,
      method: seen.method,
      headers: { ...headers, ...(authorization && { authorization }) },
    };
    const outgoing = https.request(upstream.server + request.url, options, (reply) => {
      if (loseReply) return void response.destroy();
      response.writeHead(reply.statusCode!, reply.rawHeaders);
      if (seen.isWatch) {
        response.flushHeaders();
        watches.set(response, reply);
      }
      reply.on('error', () => response.destroy()).pipe(response);
    });
    outgoing.on('error', () => response.destroy());
    response.on('close', () => {
      watches.delete(response);
      if (!response.writableFinished) outgoing.destroy();
    });
    pipeline(request, outgoing, () => {});
  }

  const server = http.createServer({ keepAliveTimeout: 0 }, (request, response) => {
    const { pathname: path, searchParams: query } = new URL(request.url!, 'http://proxy');
    const seen = { method: request.method!, path, query, isWatch: query.has('watch') };
    requests.push(seen);
    const rule = [...rules].find(({ matches }) => matches(seen));
    if (rule && --rule.times === 0) rules.delete(rule);

    const fault = rule?.fault;
    if (fault === undefined || fault === 'lose-reply')
      forward(request, response, seen, fault === 'lose-reply');
    else if (fault === 'reset') request.socket.resetAndDestroy();
    else if (fault === 'hang') request.resume();
    else if ('after' in fault) void fault.after.then(() => forward(request, response, seen));
    else response.writeHead(fault.status, fault.headers).end(fault.body);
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
    /** Open watches stay open, and carry nothing more. */
    stallWatches() {
      for (const [response, reply] of watches) reply.unpipe(response);
    },
    async stop() {
      server.close().closeAllConnections();
      agent.destroy();
      await once(server, 'close');
    },
  };
}
