// Authentication and authorization, both delegated to the API server. Its answers are cached for a few seconds.
import { createHash } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { LRUCache } from 'lru-cache';
import type { KubeClient } from '../../kube/client.ts';
import { ApiError } from '../../kube/errors.ts';
import { type Action, bearerOf, isAllowed, type User } from '../../kube/reviews.ts';
import { messageOf } from '../../text/prose.ts';
import type { FrontProxy } from './front-proxy.ts';
import { Limiter } from './limiter.ts';

const ALLOWED_TTL_MS = 10_000;
/** A denial is cached only briefly, since someone who has just been granted a permission tries again at once. */
const DENIED_TTL_MS = 500;

export class DelegatedAuth {
  readonly #client: KubeClient;
  readonly #proxy: FrontProxy;
  readonly #answers = new LRUCache<string, Promise<unknown>>({ max: 2000, ttl: ALLOWED_TTL_MS });
  /** Reviews share their connections with the controllers. All unauthenticated requests count as one caller. */
  readonly #limiter = new Limiter('requests', { each: 2, waiting: 200, together: 8 });

  constructor(client: KubeClient, proxy: FrontProxy) {
    this.#client = client;
    this.#proxy = proxy;
  }

  async authenticate(request: IncomingMessage): Promise<User> {
    const [, token] = /^bearer +(\S+)$/i.exec(request.headers.authorization ?? '') ?? [];
    const user =
      this.#proxy.userOf(request) ??
      (token && (await this.#ask('', token, () => bearerOf(this.#client, token))));
    if (!user) throw new ApiError(401, 'Unauthorized', 'Unauthorized');
    return user;
  }

  async authorize(user: User, action: Action): Promise<void> {
    const may = (asked: Action) =>
      this.#ask(user.username, [user, asked], () => isAllowed(this.#client, asked, user));
    // One answer for any name serves a whole page of icons.
    if ((await may({ ...action, name: undefined })) || (action.name && (await may(action)))) return;

    const { verb, group, resource, subresource, namespace, name } = action;
    throw new ApiError(
      403,
      'Forbidden',
      `${resource}.${group}${name ? ` "${name}"` : ''} is forbidden: User "${user.username}" cannot ${verb} resource ` +
        `"${subresource ? `${resource}/${subresource}` : resource}" in API group "${group}" ` +
        (namespace ? `in the namespace "${namespace}"` : 'at the cluster scope'),
      { name, group, kind: resource },
    );
  }

  #ask<T>(caller: string, question: unknown, review: () => Promise<T>): Promise<T> {
    const key = createHash('sha256').update(JSON.stringify(question)).digest('base64');
    const known = this.#answers.get(key);
    if (known) return known as Promise<T>;
    const unanswered = (error: unknown): never => {
      throw new ApiError(
        503,
        'ServiceUnavailable',
        `The API server could not be asked about this request: ${messageOf(error)}`,
      );
    };
    const answer = this.#limiter.take(caller, () => review().catch(unanswered));
    this.#answers.set(key, answer);
    answer.then(
      (yes) => yes || this.#answers.set(key, Promise.resolve(yes), { ttl: DENIED_TTL_MS }),
      () => this.#answers.delete(key),
    );
    return answer;
  }
}
