// Fills in what belongs to one install: its namespace, generated values and certificates.
import {
  CERTIFICATE_PART,
  type CertificatePart,
  DIRECTIVES,
  ENCODED,
  GENERATED,
  hasPlaceholder,
  TRUST_ANNOTATION,
} from '../../api/bundle-extension.ts';
import type { Crd } from '../../meta/builtin.ts';
import { type Manifest, pickKeys } from '../../meta/object.ts';
import { mapStrings } from '../../meta/strings.ts';
import type { Certificate, Installation } from '../installation.ts';
import { callsOf } from './callers.ts';
import { localized } from './read.ts';

/** The key of a Secret's certificate in `Installation.certificates`. No Deployment has such a name. */
export function certificateKey(secret: string): string {
  return `secret/${secret}`;
}

export function certificateIn(secret: string, { certificates }: Installation): Certificate | undefined {
  return certificates?.get(certificateKey(secret));
}

/** Without a cluster there are no values, and their placeholders stay. */
export function filled<T>(value: T, installation: Installation): T {
  return mapStrings(localized(value, installation.scope.namespace), (text) => {
    if (!hasPlaceholder(text)) return text;
    const certified = put(
      text,
      CERTIFICATE_PART,
      ([, part, secret = '']) => certificateIn(secret, installation)?.[part as CertificatePart],
    );
    return put(certified, GENERATED, ([, , , id = '']) => installation.generated?.get(id)).replace(
      ENCODED,
      (_, plain: string) => Buffer.from(plain).toString('base64'),
    );
  });
}

/** Each line of a value is indented like a placeholder that starts its line, as a file of settings needs. */
function put(text: string, placeholder: RegExp, valueOf: (match: string[]) => string | undefined): string {
  return text.replace(new RegExp(`(^ +)?(${placeholder.source})`, 'gm'), (whole, indent = '', ...match) => {
    const value = valueOf(match as string[]);
    return value === undefined ? whole : indent + value.replace(/\n(?=.)/g, `\n${indent}`);
  });
}

/** Changes the object, whose placeholders have been filled, so that it trusts the Services that it calls. */
export function trust(caller: Manifest, installation: Installation): void {
  const pairs =
    caller.metadata.annotations?.[TRUST_ANNOTATION]?.split(',').map((pair) => pair.split('=')) ?? [];
  for (const { service, config } of callsOf(caller)) {
    const [, secret = ''] = pairs.find(([name]) => name === service) ?? [];
    const trusted = certificateIn(secret, installation)?.trusted;
    if (trusted) config.caBundle = Buffer.from(trusted).toString('base64');
  }
}

export function withoutDirectives<T extends Manifest>(object: T): T {
  const annotations = pickKeys(object.metadata.annotations, (key) => !DIRECTIVES.includes(key));
  const metadata = {
    ...object.metadata,
    annotations: Object.keys(annotations).length > 0 ? annotations : undefined,
  };
  return { ...object, metadata };
}

export function filledCrd(crd: Crd, installation: Installation): Crd {
  const result = localized(crd, installation.scope.namespace);
  trust(result, installation);
  return withoutDirectives(result);
}
