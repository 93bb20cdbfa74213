// The API server as a proxy: how it proves itself, and in which headers it names its user.
import type { IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import { unescape } from 'node:querystring';
import type { TLSSocket } from 'node:tls';
import type { Logger } from 'pino';
import type { Context } from '../../actions/context.ts';
import type { User } from '../../kube/reviews.ts';
import { configMaps } from '../../meta/builtin.ts';
import { keyOf, type Manifest } from '../../meta/object.ts';
import { textAt } from '../../meta/strings.ts';

const PUBLISHED = { namespace: 'kube-system', name: 'extension-apiserver-authentication' };

export class FrontProxy {
  /** The client CAs, in PEM. Empty if the cluster names none, and then no header is trusted. */
  caBundle = '';
  #published?: Manifest;
  /** A certificate is verified once for a connection, so these are ended when the CAs change. */
  readonly #connections = new Set<Socket>();
  readonly #log: Logger;

  constructor({ cluster, log }: Context, onChange: () => void) {
    this.#log = log;
    const selection = { namespace: PUBLISHED.namespace, fieldSelector: `metadata.name=${PUBLISHED.name}` };
    cluster.cache(configMaps, selection).onChange((current) => {
      this.#published = current;
      const caBundle = textAt(current, 'data', 'requestheader-client-ca-file') ?? '';
      if (caBundle === this.caBundle) return;
      this.caBundle = caBundle;
      for (const connection of this.#connections) connection.destroy();
      onChange();
    });
  }

  /** Must be called for each connection as it is accepted, before its handshake. */
  track(connection: Socket): void {
    this.#connections.add(connection);
    connection.once('close', () => this.#connections.delete(connection));
  }

  warnIfAbsent(): void {
    if (this.caBundle) return;
    this.#log.warn(
      `ConfigMap ${keyOf(PUBLISHED)} has no requestheader-client-ca-file, so the package API cannot trust the API server. ` +
        'Start that with its --requestheader-* and --proxy-client-* flags.',
    );
  }

  /** Gives nothing unless the request comes from the API server. */
  userOf({ socket, headersDistinct }: IncomingMessage): User | undefined {
    if (!this.#isProxy(socket as TLSSocket)) return undefined;
    const decoded = (values: string[] = []) => values.map((value) => Buffer.from(value, 'latin1').toString());
    const valuesOf = (setting: string) =>
      this.#setting(setting).flatMap((header) => decoded(headersDistinct[header.toLowerCase()]));
    const username = valuesOf('username-headers').find(Boolean);
    const extra = this.#setting('extra-headers-prefix').flatMap((prefix) =>
      Object.entries(headersDistinct)
        .filter(([header]) => header.startsWith(prefix.toLowerCase()))
        .map(([header, values]) => [unescape(header.slice(prefix.length)), decoded(values)] as const),
    );
    if (!username) return undefined;
    return {
      username,
      uid: valuesOf('uid-headers')[0],
      groups: valuesOf('group-headers'),
      extra: Object.fromEntries(extra),
    };
  }

  #isProxy(socket: TLSSocket): boolean {
    // Given no CAs, Node verifies against the public ones. A resumed session may be authorized with no certificate.
    const { subject, valid_to: expiry } =
      this.caBundle && socket.authorized ? socket.getPeerCertificate() : {};
    if (!subject || !(Date.parse(expiry ?? '') > Date.now())) return false;
    const names = this.#setting('allowed-names');
    return names.length === 0 || names.some((name) => name === subject.CN);
  }

  /** Throws if the setting is malformed, because an empty list would allow any name. */
  #setting(name: string): string[] {
    const json = textAt(this.#published, 'data', `requestheader-${name}`) || 'null';
    return (JSON.parse(json) as string[] | null) ?? [];
  }
}
