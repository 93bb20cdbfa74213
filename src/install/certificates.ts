// Keeps each webhook's and aggregated API's certificate valid.
import { createPrivateKey, X509Certificate } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { Csv } from '../api/csv.ts';
import { deployments, type Secret, secrets } from '../meta/builtin.ts';
import { keyOf } from '../meta/object.ts';
import { certificateSecretName, endpointsOf, serviceName } from '../render/endpoints.ts';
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

export class Certificates {
  readonly #cluster: Cluster;
  /** By Secret, with the version of the Secret that each was worked out from. */
  readonly #known = new LRUCache<string, { version?: string; held: HeldCertificate }>({ max: 2000 });

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  /** The certificate that each serving Deployment should have. Nothing is written. */
  async forCsv(csv: Csv): Promise<Map<string, HeldCertificate>> {
    const { namespace } = csv.metadata;
    const isDue = Date.parse(csv.status?.certsRotateAt ?? '') <= Date.now();
    const held = new Map<string, HeldCertificate>();
    for (const name of endpointsOf(csv).keys())
      held.set(name, await this.#forDeployment(name, namespace, isDue));
    return held;
  }

  async #forDeployment(deployment: string, namespace: string, isDue: boolean): Promise<HeldCertificate> {
    const { objects, client } = this.#cluster;
    const name = { name: certificateSecretName(deployment), namespace };
    const host = `${serviceName(deployment)}.${namespace}`;
    const version = objects.get(secrets, name)?.metadata.resourceVersion;
    const known = this.#known.get(keyOf(name));

    const isCurrent = known !== undefined && known.version === version;
    const stored = !isCurrent && version ? partsOf(await client.get(secrets, name)) : undefined;
    let held = isCurrent ? known.held : stored && verified(stored, `${host}.svc`);
    if (!held || (!held.isNew && (isDue || held.renewAt <= new Date()))) {
      const isRunning = objects.get(deployments, { name: deployment, namespace }) !== undefined;
      held = await renewed(host, isRunning ? (known?.held.trusted ?? stored?.trusted ?? '') : '');
    }
    this.#known.set(keyOf(name), { version, held });
    return held;
  }
}

function partsOf(secret: Secret | undefined): Certificate {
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

function verified(parts: Certificate, host: string): HeldCertificate | undefined {
  try {
    const leaf = new X509Certificate(parts.certificate);
    const authority = new X509Certificate(parts.authority);
    if (
      !leaf.checkHost(host) ||
      !leaf.verify(authority.publicKey) ||
      !leaf.checkPrivateKey(createPrivateKey(parts.key))
    ) {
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

async function renewed(host: string, trustedSoFar: string): Promise<HeldCertificate> {
  const { issue } = await import('./authority.ts');
  const issued = await issue(
    [host, `${host}.svc`, `${host}.svc.cluster.local`],
    new Date(Date.now() + LIFETIME),
  );
  const earlier = trustedSoFar.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----\n?/g) ?? [];
  const trusted = [issued.authority, ...earlier.filter(isUnexpired)].slice(0, TRUSTED_AUTHORITIES).join('');
  const held = verified({ ...issued, trusted }, `${host}.svc`);
  if (!held) throw new Error(`cannot issue a certificate for ${host}`);
  return { ...held, isNew: true };
}

function isUnexpired(pem: string): boolean {
  try {
    return Date.parse(new X509Certificate(pem).validTo) > Date.now();
  } catch {
    return false;
  }
}
