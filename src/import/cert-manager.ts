// Has Steward issue the certificates that a source would have cert-manager sign with a self-signed CA.
import { certificatePlaceholder, HOSTS_ANNOTATION, NAMESPACE_ANNOTATION } from '../api/bundle-extension.ts';
import { type Manifest, pickKeys, stamped } from '../meta/object.ts';
import { groupKindOf } from '../meta/resource.ts';
import { recordAt, recordsAt, textAt, valueAt } from '../meta/strings.ts';
import { callsOf } from '../render/extension/callers.ts';
import { nameOf, type Note } from './packaging.ts';
import { isSecret, secretNamed } from './secrets.ts';

export const INJECTION = /^cert-manager\.io\/inject-ca-from(-secret)?$/;

export function certificateSecret(name: string, hosts: string[], home = name): Manifest {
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
export function withoutCertManager(objects: Manifest[], note: Note) {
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

  const signedBy = (issuer: Manifest) =>
    certificates.filter((certificate) => issuerOf(certificate) === issuer);
  const others = objects.filter((object) => !certificates.includes(object) && !issuers.includes(object));
  const isIdle = (root: Manifest) => {
    const own = issuers.filter((issuer) => textAt(issuer, 'spec', 'ca', 'secretName') === secretOf(root));
    const names = [secretOf(root), ...[root, ...own].map(({ metadata }) => metadata.name)];
    return (
      own.every((issuer) => issuer.kind === 'Issuer' && signedBy(issuer).length > 0) &&
      own.flatMap(signedBy).every((certificate) => leaves.includes(certificate)) &&
      !others.some((other) => mayUseCa(other, names))
    );
  };
  const roots = [...new Set(leaves.flatMap((leaf) => rootOf(leaf) ?? []))].filter(isIdle);
  const isGone = (certificate: Manifest) =>
    roots.includes(certificate) ||
    (leaves.includes(certificate) &&
      (isSelfSigned(certificate) || roots.some((root) => root === rootOf(certificate))));
  const spent = [
    ...roots,
    ...issuers.filter((issuer) => signedBy(issuer).length > 0 && signedBy(issuer).every(isGone)),
  ];
  for (const signer of spent) note(`${nameOf(signer)} is left out, since nothing is left for it to sign.`);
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

/** An operator may have certificates signed at run time, if it is given the CA's name or has permissions on cert-manager. */
function mayUseCa(object: Manifest, names: string[]): boolean {
  const groups = recordsAt(object, 'rules').flatMap(({ apiGroups }) => apiGroups);
  if (groups.some((group) => group === '*' || group === 'cert-manager.io')) return true;
  // Steward injects the CA into objects that call a Service, so their cert-manager annotation is no use of that CA.
  const isReplaced = (key: string) => INJECTION.test(key) && callsOf(object).length > 0;
  const metadata = pickKeys(object.metadata.annotations, (key) => !isReplaced(key));
  const words = JSON.stringify({ ...object, metadata }).split(/[^\w.-]+/);
  return names.some((name) => words.includes(name));
}
