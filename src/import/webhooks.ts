// Gives webhooks, conversion webhooks and aggregated APIs their certificates from Steward.
import {
  certificatePlaceholder,
  HOSTS_ANNOTATION,
  INSTALL_NAMESPACE,
  NAMESPACE_ANNOTATION,
  TRUST_ANNOTATION,
} from '../api/bundle-extension.ts';
import { services } from '../meta/builtin.ts';
import { type Manifest, pickKeys, stamped, type StringMap } from '../meta/object.ts';
import { groupKindOf, isKind } from '../meta/resource.ts';
import { matches } from '../meta/selector.ts';
import { recordAt, textAt, valueAt } from '../meta/strings.ts';
import { isJob, isServer, mountedSecrets, podTemplateOf } from '../meta/workloads.ts';
import { callsOf } from '../render/extension/callers.ts';
import { hostsOf } from '../render/extension/read.ts';
import { nameOf, type Session } from './packaging.ts';
import { isSecret, secretNamed } from './secrets.ts';

const INJECTION = /^cert-manager\.io\/inject-ca-from(-secret)?$/;

export function withStewardsCertificates(source: Manifest[], note: Session['note']): Manifest[] {
  const { objects, secretOfCertificate } = withoutCertManager(source, note);
  const secretFor = (caller: Manifest, service: string): string | undefined => {
    const injected = Object.values(
      pickKeys(caller.metadata.annotations, (key) => INJECTION.test(key)),
    )[0]?.split('/')[1];
    const named = injected && (secretOfCertificate.get(injected) ?? injected);
    const issued = objects.filter((object) => hostsOf(object).length > 0);
    if (named) return issued.find(({ metadata }) => metadata.name === named)?.metadata.name;
    const fitting = issued.find((secret) => hostsOf(secret).some((host) => host.split('.')[0] === service));
    return fitting?.metadata.name ?? supplyMissingSecret(service, objects, note);
  };

  for (const [at, original] of objects.entries()) {
    if (callsOf(original).length === 0) continue;
    const caller = structuredClone(original);
    const trust = new Set<string>();
    for (const { service, namespace, config } of callsOf(caller)) {
      if (Buffer.from(textAt(config, 'caBundle') ?? '', 'base64').includes('BEGIN CERTIFICATE')) continue;
      // A placeholder would be put back over the authority that the operator injects.
      delete config.caBundle;
      if (config.insecureSkipTLSVerify) continue;
      const secret = namespace === INSTALL_NAMESPACE ? secretFor(caller, service) : undefined;
      if (secret) trust.add(`${service}=${secret}`);
      else
        note(
          `Steward issues no certificate for Service ${service}, so the operator, its Jobs or cert-manager must supply one, as before.`,
        );
    }
    const annotations = {
      ...pickKeys(caller.metadata.annotations, (key) => !INJECTION.test(key)),
      [TRUST_ANNOTATION]: [...trust].join(),
    };
    objects[at] = trust.size > 0 ? { ...caller, metadata: { ...caller.metadata, annotations } } : caller;
  }
  return objects;
}

function certificateSecret(name: string, hosts: string[], home = name): Manifest {
  const stringData = {
    'tls.crt': certificatePlaceholder('certificate', home),
    'tls.key': certificatePlaceholder('key', home),
    'ca.crt': certificatePlaceholder('trusted', home),
  };
  const secret = secretNamed(name, { type: 'kubernetes.io/tls', stringData });
  return home === name
    ? stamped(secret, { annotations: { [HOSTS_ANNOTATION]: [...new Set(hosts)].join() } })
    : secret;
}

/** Certificates that the source signs for itself need no cert-manager. Those of anyone else's issuer still do. */
function withoutCertManager(objects: Manifest[], note: Session['note']) {
  const ofKind = (kind: string) =>
    objects.filter((object) => groupKindOf(object) === `${kind}.cert-manager.io`);
  const [certificates, issuers] = [ofKind('Certificate'), ofKind('Issuer')];
  const secretOf = (certificate: Manifest) =>
    textAt(certificate, 'spec', 'secretName') ?? certificate.metadata.name;
  const issuerOf = (certificate: Manifest) =>
    textAt(certificate, 'spec', 'issuerRef', 'kind') === 'ClusterIssuer'
      ? undefined
      : issuers.find(({ metadata }) => metadata.name === textAt(certificate, 'spec', 'issuerRef', 'name'));
  const isSelfSigned = (certificate?: Manifest) =>
    valueAt(certificate && issuerOf(certificate), 'spec', 'selfSigned') !== undefined;
  const rootOf = (certificate: Manifest) =>
    certificates.find((root) => secretOf(root) === textAt(issuerOf(certificate), 'spec', 'ca', 'secretName'));
  const namesOf = (certificate: Manifest) =>
    ['dnsNames', 'ipAddresses']
      .flatMap((field) => valueAt(certificate, 'spec', field))
      .flatMap((name) => (typeof name === 'string' && name.trim()) || []);

  const leaves = certificates.filter(
    (certificate) =>
      !valueAt(certificate, 'spec', 'isCA') &&
      namesOf(certificate).length > 0 &&
      !certificate.metadata.annotations?.[NAMESPACE_ANNOTATION] &&
      (isSelfSigned(certificate) || isSelfSigned(rootOf(certificate))),
  );
  const familyOf = (leaf: Manifest) =>
    leaves.filter((other) => other === leaf || (rootOf(leaf) && rootOf(other) === rootOf(leaf)));
  const homeOf = (leaf: Manifest) => secretOf(familyOf(leaf)[0] ?? leaf);
  const made = leaves.map((leaf) =>
    certificateSecret(secretOf(leaf), familyOf(leaf).flatMap(namesOf), homeOf(leaf)),
  );
  for (const leaf of leaves)
    note(`${nameOf(leaf)} is replaced by a certificate that Steward issues into Secret ${secretOf(leaf)}.`);

  // An authority of the source's own may also sign for the operator at run time, so only a bare issuer goes.
  const isSpent = (issuer: Manifest) => {
    const signed = certificates.filter((certificate) => issuerOf(certificate) === issuer);
    return (
      signed.length > 0 &&
      signed.every((certificate) => leaves.includes(certificate) && isSelfSigned(certificate))
    );
  };
  const spent = issuers.filter(isSpent);
  for (const issuer of spent) note(`${nameOf(issuer)} is left out, since nothing is left for it to sign.`);
  const isMade = (object: Manifest) =>
    isSecret(object) && leaves.some((leaf) => secretOf(leaf) === object.metadata.name);
  return {
    objects: [
      ...objects.filter((object) => !leaves.includes(object) && !spent.includes(object) && !isMade(object)),
      ...made,
    ],
    secretOfCertificate: new Map(
      leaves.flatMap((leaf) =>
        [leaf, rootOf(leaf) ?? leaf].map(({ metadata }) => [metadata.name, homeOf(leaf)] as const),
      ),
    ),
  };
}

/** A pod cannot start, and so cannot make its own certificate, without a Secret that it must mount. A Job could. */
function supplyMissingSecret(name: string, objects: Manifest[], note: Session['note']): string | undefined {
  const service = objects.find((object) => isKind(object, services) && object.metadata.name === name);
  const matchLabels = recordAt(service, 'spec', 'selector') as StringMap;
  if (Object.keys(matchLabels).length === 0 || objects.some(isJob)) return undefined;
  const isSupplied = (secret: string) =>
    objects.some(
      (object) => (isSecret(object) ? object.metadata.name : textAt(object, 'spec', 'secretName')) === secret,
    );
  const missing = objects
    .filter(isServer)
    .flatMap((server) => podTemplateOf(server) ?? [])
    .filter((template) => matches({ matchLabels }, template.metadata?.labels))
    .flatMap(mountedSecrets)
    .find(
      (secret) => !secret.optional && !isSupplied(secret.name) && /cert|tls/i.test(secret.name + secret.path),
    );
  if (!missing) return undefined;
  const host = `${name}.${INSTALL_NAMESPACE}`;
  objects.push(certificateSecret(missing.name, [`${host}.svc`, host, `${host}.svc.cluster.local`]));
  note(`Secret ${missing.name}, which the source mounts but does not make, gets a certificate from Steward.`);
  return missing.name;
}
