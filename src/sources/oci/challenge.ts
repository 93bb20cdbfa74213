// The WWW-Authenticate header of a registry.
import { urlFrom } from './http.ts';

export interface Challenge {
  /** Where tokens are issued. Absent for basic authentication. */
  realm?: URL;
  service?: string;
  scope?: string;
}

/** `base` is the address that sent the header. */
export function parseChallenge(header: string, base: URL): Challenge {
  const bearer = /(?:^|,)\s*bearer\s(.*)/i.exec(header)?.[1] ?? '';
  const parameter = (name: string) => {
    const [, quoted, bare] = new RegExp(`\\b${name}=(?:"([^"]*)"|([^\\s,]*))`, 'i').exec(bearer) ?? [];
    return quoted ?? bare;
  };
  const realm = parameter('realm');
  return realm
    ? { realm: urlFrom(realm, base), service: parameter('service'), scope: parameter('scope') }
    : {};
}
