import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readdir, readFile } from 'node:fs/promises';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { extname, join } from 'node:path';
import { PackageNotFound } from '../browse/model.ts';
import type { Access } from '../client/access.ts';
import { Declined, NoSuchOperator } from '../client/model.ts';
import { hasStatus } from '../kube/errors.ts';
import { packagePath } from '../package.ts';
import { messageOf } from '../text/prose.ts';
import { Broadcaster, type Scope } from './broadcaster.ts';
import { createDispatcher } from './calls.ts';
import { checkSource, checkToken, HttpError, LOOPBACK, PROTECTIVE_HEADERS, readBody } from './guard.ts';

/** The port is the same for everyone, so that a link from a colleague opens in one's own console. */
const USUAL_PORT = 8484;
/** A page that stops reading the stream is disconnected. It catches up when it connects again. */
const MOST_UNREAD = 16 * 2 ** 20;

export interface ConsoleOptions extends Scope {
  /** Absent: the usual one, or a free one if that is taken. */
  port?: number;
}

/** Gives the address to open, with its token. It serves until the signal of the access aborts. */
export async function serveConsole(access: Access, { port, ...scope }: ConsoleOptions): Promise<string> {
  const token = randomBytes(24).toString('base64url');
  const assetAt = await loadAssets();
  const broadcaster = new Broadcaster(access, scope);
  const answer = createDispatcher(access, scope, broadcaster);

  async function route(request: IncomingMessage, response: ServerResponse): Promise<void> {
    checkSource(request);
    const [path = ''] = (request.url ?? '').split('?');
    const [, call] = /^\/api\/(.*)/.exec(path) ?? [];
    const methods = call === undefined ? ['GET', 'HEAD'] : ['POST'];
    if (!methods.includes(request.method ?? '')) throw new HttpError(405, `Use ${methods[0]} here.`);
    if (call === undefined) return sendAsset(response, assetAt(path));

    checkToken(request, token);
    const input = await readBody(request);
    return call === 'watch'
      ? streamState(response, broadcaster)
      : sendJson(response, 200, await answer(call, input));
  }

  const server = createServer((request, response) => {
    for (const [name, value] of Object.entries(PROTECTIVE_HEADERS)) response.setHeader(name, value);
    route(request, response).catch((error: unknown) => {
      if (!request.complete) response.setHeader('connection', 'close');
      sendJson(response, statusOf(error), { error: messageOf(error) });
    });
  });
  await listen(server, port);
  access.signal.addEventListener('abort', () => server.close().closeAllConnections());
  return `http://${LOOPBACK}:${(server.address() as AddressInfo).port}/#token=${token}`;
}

async function listen(server: Server, port: number | undefined): Promise<void> {
  try {
    await once(server.listen(port ?? USUAL_PORT, LOOPBACK), 'listening');
  } catch (error) {
    if (port === undefined) return listen(server, 0);
    const cause = (error as NodeJS.ErrnoException).code === 'EADDRINUSE' ? 'it is in use' : messageOf(error);
    throw new Error(`port ${port} is not available: ${cause}. Choose another, or leave --port out.`);
  }
}

/** 401 is kept for the console's own token: the page forgets the token when it sees that. */
function statusOf(error: unknown): number {
  if (error instanceof HttpError) return error.status;
  if (error instanceof PackageNotFound || error instanceof NoSuchOperator) return 404;
  if (error instanceof Declined) return 409;
  return hasStatus(error, 401, 403) ? 403 : 502;
}

function sendAsset(response: ServerResponse, asset: Asset | undefined): void {
  if (!asset) throw new HttpError(404, 'There is no such file.');
  response.writeHead(200, { 'content-type': asset.mediaType }).end(asset.content);
}

function sendJson(response: ServerResponse, status: number, body: unknown): void {
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
}

function streamState(response: ServerResponse, broadcaster: Broadcaster): void {
  if (response.destroyed) return;
  response.writeHead(200, { 'content-type': 'application/x-ndjson' });
  const stop = broadcaster.listen((state) => {
    if (response.writableLength > MOST_UNREAD) response.destroy();
    else response.write(`${JSON.stringify(state)}\n`);
  });
  response.on('close', stop);
}

const MEDIA_TYPES: Record<string, string> = {
  '.html': 'text/html; charset=utf-8',
  '.js': 'text/javascript; charset=utf-8',
  '.css': 'text/css; charset=utf-8',
  '.svg': 'image/svg+xml',
};

interface Asset {
  mediaType: string;
  content: Buffer;
}

/** The built page, read whole at the start, so that no request ever names a file. */
async function loadAssets(): Promise<(path: string) => Asset | undefined> {
  const folder = packagePath('dist/console');
  const assets = new Map<string, Asset>();
  for (const name of await readdir(folder)) {
    const mediaType = MEDIA_TYPES[extname(name)];
    if (mediaType) assets.set(`/assets/${name}`, { mediaType, content: await readFile(join(folder, name)) });
  }
  // Every other path is one of the page's own routes.
  return (path) => assets.get(path.startsWith('/assets/') ? path : '/assets/index.html');
}
