// Asks the API server who someone is, and what they may do.
import type { Manifest } from '../meta/object.ts';
import { recordAt } from '../meta/strings.ts';
import type { KubeClient } from './client.ts';
import { ignoring } from './errors.ts';

export interface User {
  username: string;
  uid?: string;
  groups?: string[];
  extra?: Record<string, string[]>;
}

export interface Action {
  verb: string;
  group: string;
  resource: string;
  subresource?: string;
  /** Absent: in all namespaces. */
  namespace?: string;
  name?: string;
}

/** Without `user`, the review is about the client's own user. */
export async function isAllowed(
  client: KubeClient,
  resourceAttributes: Action,
  user?: User,
): Promise<boolean> {
  const { username, ...rest } = user ?? {};
  const kind = user ? 'SubjectAccessReview' : 'SelfSubjectAccessReview';
  const status = await review(client, 'authorization.k8s.io/v1', kind, {
    resourceAttributes,
    user: username,
    ...rest,
  });
  return status.allowed === true;
}

export async function bearerOf(client: KubeClient, token: string): Promise<User | undefined> {
  const status = await review(client, 'authentication.k8s.io/v1', 'TokenReview', { token });
  return status.authenticated === true ? (status.user as User) : undefined;
}

/** The name of the client's own user. `undefined` where the cluster does not tell. */
export async function whoAmI(client: KubeClient): Promise<string | undefined> {
  const status = await review(client, 'authentication.k8s.io/v1', 'SelfSubjectReview').catch(
    ignoring(403, 404),
  );
  return (status?.userInfo as User | undefined)?.username;
}

async function review(client: KubeClient, apiVersion: string, kind: string, spec?: object) {
  const resource = { apiVersion, kind, plural: `${kind.toLowerCase()}s`, namespaced: false };
  return recordAt(
    await client.create<Manifest>(resource, { apiVersion, kind, metadata: { name: '' }, spec }),
    'status',
  );
}
