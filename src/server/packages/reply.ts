// HTTP as Kubernetes speaks it: negotiated forms, entity tags, and errors as Status objects.
import { createHash } from 'node:crypto';
import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from 'node:http';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { attempt } from '../../attempt.ts';
import type { Icon } from '../../browse/model.ts';
import { ApiError } from '../../kube/errors.ts';
import { readUpTo } from '../../streams.ts';

export const JSON_TYPE = 'application/json';

export interface Reply {
  status?: number;
  /** The content type is JSON, unless these headers set another. */
  headers?: OutgoingHttpHeaders;
  body: string | Buffer | AsyncIterable<string>;
}

export function json(value: unknown, status?: number): Reply {
  return { status, body: JSON.stringify(value) };
}

/** Adds an ETag, for a body that seldom changes and is asked for often. */
export function tagged(body: string | Buffer, headers?: OutgoingHttpHeaders): Reply {
  return { body, headers: { ...headers, etag: `"${createHash('sha256').update(body).digest('hex')}"` } };
}

export function failure({ status: code, reason, message, details }: ApiError): Reply {
  const status = {
    kind: 'Status',
    apiVersion: 'v1',
    metadata: {},
    status: 'Failure',
    message,
    reason,
    details,
    code,
  };
  const wait = details?.retryAfterSeconds;
  return { ...json(status, code), headers: wait ? { 'retry-after': String(wait) } : {} };
}

export function badRequest(message: string): ApiError {
  return new ApiError(400, 'BadRequest', message);
}

export async function send(request: IncomingMessage, response: ServerResponse, reply: Reply): Promise<void> {
  const { status = 200, headers = {}, body } = reply;
  const known = request.headers['if-none-match']?.split(',').map((tag) => tag.trim().replace(/^W\//, ''));
  const isKnown = known?.includes(String(headers.etag)) ?? false;
  response.writeHead(isKnown ? 304 : status, {
    'content-type': JSON_TYPE,
    'cache-control': 'no-cache, private',
    'x-content-type-options': 'nosniff',
    ...headers,
  });
  if (isKnown) response.end();
  else if (typeof body === 'string' || Buffer.isBuffer(body)) response.end(body);
  else await pipeline(Readable.from(body, { objectMode: false }), response);
}

/**
 * The first form that the caller accepts, of those that are named as `Kind.version.group`. An empty string stands
 * for the object as it is.
 */
export function negotiate<Form extends string>(
  { headers }: IncomingMessage,
  forms: readonly Form[],
): Form | '' {
  for (const range of (headers.accept || JSON_TYPE).split(',')) {
    const [type = '', ...rest] = range.split(';').map((part) => part.trim());
    if (![JSON_TYPE, 'application/*', '*/*'].includes(type)) continue;
    const parameters = new URLSearchParams(rest.join('&'));
    if (!parameters.has('as')) return '';
    const wanted = ['as', 'v', 'g'].map((name) => parameters.get(name)).join('.');
    const form = forms.find((one) => one === wanted);
    if (form) return form;
  }
  throw new ApiError(406, 'NotAcceptable', `Only ${JSON_TYPE} is served.`);
}

export async function readJson(request: IncomingMessage, mostBytes: number): Promise<unknown> {
  const bytes = await readUpTo(request.iterator({ destroyOnReturn: false }), mostBytes);
  if (!bytes) {
    request.resume();
    throw new ApiError(413, 'RequestEntityTooLarge', `The body is over the limit of ${mostBytes} bytes.`);
  }
  const body = attempt<unknown>(() => JSON.parse(bytes.toString()));
  if (body === undefined) throw badRequest('The body is not JSON.');
  return body;
}

const PLACEHOLDER_ICON =
  '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 48 48" fill="none" stroke="#8a8d90" stroke-width="2" ' +
  'stroke-linejoin="round"><path d="M24 5l17 9v20l-17 9-17-9V14zM7 14l17 9 17-9M24 23v20"/></svg>';

/** An SVG that is opened by itself, as through `kubectl proxy`, is a page with the API server's origin. */
const ICON_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; sandbox";

export function iconReply(icon: Icon | undefined): Reply {
  return tagged(icon ? Buffer.from(icon.base64, 'base64') : PLACEHOLDER_ICON, {
    'content-type': icon?.mediaType ?? 'image/svg+xml',
    'content-security-policy': ICON_POLICY,
  });
}
