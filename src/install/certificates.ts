// Keeps each webhook's and aggregated API's certificate valid.
import { createPrivateKey, X509Certificate } from 'node:crypto';
import { isIP } from 'node:net';
import { LRUCache } from 'lru-cache';
import type { Csv } from '../api/csv.ts';
import { deployments, type Secret, secrets } from '../meta/builtin.ts';
import { keyOf, type ObjectName } from '../meta/object.ts';
import type { OperatorBundle } from '../render/bundle.ts';
import { certificateSecretName, endpointsOf, serviceName } from '../render/endpoints.ts';
import { certificateKey } from '../render/extension/placeholders.ts';
import { hostsOf, localized } from '../render/extension/read.ts';
import type { Certificate } from '../render/installation.ts';
import { CERTIFICATE_KEYS } from '../render/serving.ts';
import type { Cluster } from './cluster.ts';

const DAY = 24 * 60 * 60_000;
const LIFETIME = 730 * DAY;
const RENEW_BEFORE = 30 * DAY;
/** The current authority, and two before it for a rollout that a second rotation has overtaken. */
const TRUSTED_AUTHORITIES = 3;

export interface HeldCertificate extends Certificate {
  issuedAt: Date;
  renewAt: Date;
  /** Not in its Secret yet. Callers must be made to trust it before it is put there. */
  isNew: boolean;
}

export interface Hosts {
  hosts: string[];
  /** Those of the hosts that a stored certificate must have. */
  required: string[];
}

interface Need extends Hosts {
  secret: ObjectName;
  /** Whether pods may still be presenting an earlier certificate. */
  isRunning: boolean;
  isClientToo?: boolean;
}

export class Certificates {
  readonly #cluster: Cluster;
  /** By Secret, with the version of the Secret that each was worked out from. */
  readonly #known = new LRUCache<string, { version?: string; held: HeldCertificate }>({ max: 2000 });

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  /** The certificate that each serving Deployment, and each Secret that asks for one, should have. Nothing is written. */
  async forCsv(csv: Csv, bundle?: OperatorBundle): Promise<Map<string, HeldCertificate>> {
    const { namespace } = csv.metadata;
    const isDue = Date.parse(csv.status?.certsRotateAt ?? '') <= Date.now();
    const held = new Map<string, HeldCertificate>();
    for (const name of endpointsOf(csv).keys()) {
      const need = {
        secret: { name: certificateSecretName(name), namespace },
        ...hostsOfService({ name: serviceName(name), namespace }),
        isRunning: this.#cluster.objects.get(deployments, { name, namespace }) !== undefined,
      };
      held.set(name, await this.#meet(need, isDue));
    }
    for (const shipped of localized(
      bundle?.extended?.filter((object) => hostsOf(object).length > 0) ?? [],
      namespace,
    )) {
      const [secret, hosts] = [{ name: shipped.metadata.name, namespace }, hostsOf(shipped)];
      const need = { secret, hosts, required: hosts, isRunning: true, isClientToo: true };
      held.set(certificateKey(secret.name), await this.#meet(need, isDue));
    }
    return held;
  }

  async #meet(need: Need, isDue: boolean): Promise<HeldCertificate> {
    const { objects, client } = this.#cluster;
    const { secret: name, required, isRunning } = need;
    const version = objects.get(secrets, name)?.metadata.resourceVersion;
    const known = this.#known.get(keyOf(name));

    const isCurrent = known !== undefined && known.version === version;
    const stored = !isCurrent && version ? partsOf(await client.get(secrets, name)) : undefined;
    let held = isCurrent ? known.held : stored && verified(stored);
    if (held && !covers(held, required)) held = undefined;
    if (!held || (!held.isNew && (isDue || held.renewAt <= new Date()))) {
      held = await renewed(need, isRunning ? (known?.held.trusted ?? stored?.trusted ?? '') : '');
    }
    this.#known.set(keyOf(name), { version, held });
    return held;
  }
}

export function hostsOfService({ name, namespace }: ObjectName): Hosts {
  const host = `${name}.${namespace}`;
  return { hosts: [host, `${host}.svc`, `${host}.svc.cluster.local`], required: [`${host}.svc`] };
}

export function partsOf(secret: Secret | undefined): Certificate {
  const part = (name: keyof Certificate) =>
    Buffer.from(secret?.data?.[CERTIFICATE_KEYS[name]] ?? '', 'base64').toString();
  const [authority, trusted] = [part('authority'), part('trusted')];
  return {
    certificate: part('certificate'),
    key: part('key'),
    authority,
    trusted: trusted.includes(authority) ? trusted : authority + trusted,
  };
}

export function covers({ certificate }: Certificate, hosts: string[]): boolean {
  const leaf = new X509Certificate(certificate);
  const names = leaf.subjectAltName?.split(', ') ?? [];
  return hosts.every((host) =>
    isIP(host) ? leaf.checkIP(host) : names.includes(`DNS:${host}`) || leaf.checkHost(host),
  );
}

export function verified(parts: Certificate): HeldCertificate | undefined {
  try {
    const leaf = new X509Certificate(parts.certificate);
    const authority = new X509Certificate(parts.authority);
    if (!leaf.verify(authority.publicKey) || !leaf.checkPrivateKey(createPrivateKey(parts.key))) {
      return undefined;
    }
    const expiry = Math.min(Date.parse(leaf.validTo), Date.parse(authority.validTo));
    return {
      ...parts,
      issuedAt: new Date(leaf.validFrom),
      renewAt: new Date(expiry - RENEW_BEFORE),
      isNew: false,
    };
  } catch {
    return undefined;
  }
}

export async function renewed(
  { hosts, isClientToo }: Pick<Need, 'hosts' | 'isClientToo'>,
  trustedSoFar: string,
): Promise<HeldCertificate> {
  const { issue } = await import('./authority.ts');
  const issued = await issue(hosts, new Date(Date.now() + LIFETIME), { isClientToo });
  const earlier = trustedSoFar.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----\n?/g) ?? [];
  const trusted = [issued.authority, ...earlier.filter(isUnexpired)].slice(0, TRUSTED_AUTHORITIES).join('');
  const held = verified({ ...issued, trusted });
  if (!held) throw new Error(`cannot issue a certificate for ${hosts[0]}`);
  return { ...held, isNew: true };
}

function isUnexpired(pem: string): boolean {
  try {
    return Date.parse(new X509Certificate(pem).validTo) > Date.now();
  } catch {
    return false;
  }
}
