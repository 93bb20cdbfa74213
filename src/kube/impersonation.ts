export interface Identity {
  user: string;
  groups?: readonly string[];
  uid?: string;
  extra?: Record<string, string[]>;
}

export type Headers = Record<string, string | string[]>;

export function impersonationHeaders({ user, groups = [], uid, extra = {} }: Identity): Headers {
  const headers: Headers = { 'impersonate-user': headerValue(user) };
  if (groups.length > 0) headers['impersonate-group'] = groups.map(headerValue);
  if (uid) headers['impersonate-uid'] = headerValue(uid);
  for (const [key, values] of Object.entries(extra)) {
    headers[`impersonate-extra-${encodeURIComponent(key)}`] = values.map(headerValue);
  }
  return headers;
}

function headerValue(name: string): string {
  // HTTP trims values, and the server takes an empty user to mean "act with the caller's own permissions".
  if (name === '' || name !== name.trim() || /\p{Cc}/u.test(name)) {
    throw new Error(
      `cannot impersonate ${JSON.stringify(name)}: give a name with no control characters or outer spaces`,
    );
  }
  // Node sends headers as Latin-1, and the server reads UTF-8.
  return Buffer.from(name).toString('latin1');
}
