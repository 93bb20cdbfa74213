// Certificates that a template makes as it renders. Steward issues its own in their place.
import { createPrivateKey, X509Certificate } from 'node:crypto';
import {
  type CertificatePart,
  certificatePlaceholder,
  HOSTS_ANNOTATION,
  INSTALL_NAMESPACE,
} from '../api/bundle-extension.ts';
import { type Manifest, stamped } from '../meta/object.ts';
import type { Leaf } from './sampling.ts';

const PEM = /-----BEGIN [A-Z ]+-----[^-]+-----END [A-Z ]+-----\n?/g;

interface Found {
  leaf: Leaf;
  certificate: X509Certificate;
}

/**
 * All the certificates under one authority become one, with all their names, so that their holders still trust
 * each other. It is issued into the first Secret that held one. Gives the leaves that it did not deal with.
 */
export function replaceCertificates(
  objects: Manifest[],
  leaves: Leaf[],
  replacements: Map<Leaf, string | undefined>,
  namespace: string,
): Leaf[] {
  const found = leaves.flatMap((leaf) => blocksOf(leaf).flatMap((pem) => parsed(pem, leaf)));
  const served = found.filter(
    ({ certificate, leaf }) => leaf.isSecret && (!certificate.ca || certificate.subjectAltName),
  );
  const homeOf = ({ issuer }: X509Certificate) =>
    served.find(({ certificate }) => certificate.issuer === issuer)?.leaf.at;

  for (const at of new Set(served.map(({ certificate }) => homeOf(certificate) ?? 0))) {
    const hosts = served
      .filter(({ certificate }) => homeOf(certificate) === at)
      .flatMap(({ certificate }) => hostsOf(certificate));
    const listed = [...new Set(hosts)].join().replaceAll(namespace, () => INSTALL_NAMESPACE);
    objects[at] &&= stamped(objects[at], { annotations: { [HOSTS_ANNOTATION]: listed } });
  }

  const placeholderFor = (pem: string, leaf: Leaf): string | undefined => {
    const own = parsed(pem, leaf)[0]?.certificate;
    const certificate = own ?? served.find((other) => isKeyOf(pem, other.certificate))?.certificate;
    const home = certificate && objects[homeOf(certificate) ?? -1];
    const isAuthority =
      own && ((own.ca && !own.subjectAltName) || /^ca\b|^root/i.test(String(leaf.path.at(-1))));
    const part: CertificatePart = isAuthority ? 'trusted' : own ? 'certificate' : 'key';
    return home && certificatePlaceholder(part, home.metadata.name);
  };
  return leaves.filter((leaf) => {
    // Which Secret's authority a caller trusts is settled later, by the Service that it calls.
    if (leaf.path.at(-1) === 'caBundle') {
      replacements.set(leaf, '');
      return false;
    }
    const placeholders = blocksOf(leaf).map((pem) => placeholderFor(pem, leaf));
    const isLoneKey = !found.some(({ certificate }) =>
      blocksOf(leaf).some((pem) => isKeyOf(pem, certificate)),
    );
    if (placeholders.every((text) => !text) && isLoneKey) return true;
    const isComplete = placeholders.every(Boolean);
    replacements.set(
      leaf,
      isComplete ? leaf.texts[0]?.replace(PEM, () => placeholders.shift() ?? '') : undefined,
    );
    return false;
  });
}

function blocksOf({ texts: [text = ''] }: Leaf): string[] {
  return text.match(PEM) ?? [];
}

function parsed(pem: string, leaf: Leaf): Found[] {
  try {
    return [{ leaf, certificate: new X509Certificate(pem) }];
  } catch {
    return [];
  }
}

function isKeyOf(pem: string, certificate: X509Certificate): boolean {
  try {
    return certificate.checkPrivateKey(createPrivateKey(pem));
  } catch {
    return false;
  }
}

function hostsOf({ subjectAltName = '', subject }: X509Certificate): string[] {
  const names = [...subjectAltName.matchAll(/(?:DNS|IP Address):([^\s,]+)/g)].map(([, name = '']) => name);
  return names.length > 0 ? names : [/CN=([-\w.*]+)$/m.exec(subject)?.[1] ?? 'localhost'];
}
