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
import { asText, recordAt, recordsAt, textAt, valueAt } from '../meta/strings.ts';
import { isJob, isServer, mountedSecrets, type PodTemplate, podTemplateOf } from '../meta/workloads.ts';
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
  const [certificates, issuers] = [ofKind('Certificate'), ['Issuer', 'ClusterIssuer'].flatMap(ofKind)];
  const secretOf = (certificate: Manifest) =>
    textAt(certificate, 'spec', 'secretName') ?? certificate.metadata.name;
  const issuerOf = (certificate: Manifest) => {
    const { kind: wanted, name } = recordAt(certificate, 'spec', 'issuerRef');
    return issuers.find(({ kind, metadata }) => kind === (wanted || 'Issuer') && metadata.name === name);
  };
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

/** A pod cannot start, and so cannot make its own certificate, without a Secret that it must mount. */
function supplyMissingSecret(
  service: string,
  objects: Manifest[],
  note: Session['note'],
): string | undefined {
  const missing = secretsBehind(service, objects).find((name) => !hasMaker(name, objects));
  if (!missing) return undefined;
  const hosts = objects
    .filter((object) => isKind(object, services))
    .filter(({ metadata }) => secretsBehind(metadata.name, objects).includes(missing))
    .map(({ metadata }) => `${metadata.name}.${INSTALL_NAMESPACE}`)
    .flatMap((host) => [`${host}.svc`, host, `${host}.svc.cluster.local`]);
  objects.push(certificateSecret(missing, hosts));
  note(`Secret ${missing}, which the source mounts but does not make, gets a certificate from Steward.`);
  return missing;
}

/** The certificate Secrets that a Service's pods mount. */
function secretsBehind(name: string, objects: Manifest[]): string[] {
  const service = objects.find((object) => isKind(object, services) && object.metadata.name === name);
  const matchLabels = recordAt(service, 'spec', 'selector') as StringMap;
  return serverTemplates(Object.keys(matchLabels).length > 0 ? objects : [])
    .filter((template) => matches({ matchLabels }, template.metadata?.labels))
    .flatMap(mountedSecrets)
    .filter((secret) => /cert|tls/i.test(secret.name + secret.path))
    .map((secret) => secret.name);
}

/** Besides an object, that may be a Job, or a server that starts without the Secret and knows its name. */
function hasMaker(secret: string, objects: Manifest[]): boolean {
  const declares = (object: Manifest) =>
    (isSecret(object) ? object.metadata.name : textAt(object, 'spec', 'secretName')) === secret;
  const mayMake = (template: PodTemplate) => {
    const mount = mountedSecrets(template).find(({ name }) => name === secret);
    const settings = template.spec.containers.flatMap((container) => [
      ...[container.command, container.args].flat(),
      ...recordsAt(container, 'env').map(({ value }) => value),
    ]);
    return mount
      ? mount.optional
      : settings.some((setting) => asText(setting).split(/[=/]/).at(-1) === secret);
  };
  return (
    objects.some((object) => isJob(object) || declares(object)) || serverTemplates(objects).some(mayMake)
  );
}

function serverTemplates(objects: Manifest[]): PodTemplate[] {
  return objects.filter(isServer).flatMap((server) => podTemplateOf(server) ?? []);
}
