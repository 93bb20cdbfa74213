// Certificates that a template makes as it renders. Steward issues its own in their place.
import { createPrivateKey, X509Certificate } from 'node:crypto';
import {
  type CertificatePart,
  certificatePlaceholder,
  ENCODED,
  encodedPlaceholder,
  generatedPlaceholder,
  HOSTS_ANNOTATION,
  INSTALL_NAMESPACE,
  keyIdOf,
} from '../api/bundle-extension.ts';
import { attempt } from '../attempt.ts';
import { type Manifest, stamped } from '../meta/object.ts';
import type { Leaf } from './random-values.ts';

const PEM = /-----BEGIN [A-Z ]+-----[^-]+-----END [A-Z ]+-----\n?/g;
/** The base64 of a text that starts as PEM does. */
const ENCODED_PEM = /LS0tLS1CRUdJTi[\dA-Za-z+/]+={0,2}/g;
const CA_DAYS = 3650;

interface Found {
  leaf: Leaf;
  certificate: X509Certificate;
}

/**
 * All the certificates under one CA become one, with all their names, so that their users still trust each other.
 * Steward issues it into the first Secret that contained one. Returns the leaves that were not replaced.
 */
export function replaceCertificates(
  objects: Manifest[],
  leaves: Leaf[],
  replacements: Map<Leaf, string | undefined>,
  namespace: string,
): Leaf[] {
  // Which Secret's CA a webhook trusts is decided later, by the Service that it calls.
  for (const leaf of leaves.filter(({ path }) => path.at(-1) === 'caBundle')) replacements.set(leaf, '');
  const open = leaves.filter((leaf) => !replacements.has(leaf));
  for (const leaf of open.filter(({ isBinary }) => !isBinary)) leaf.texts = decoded(leaf.texts);

  const found = open.flatMap((leaf) => blocksOf(leaf).flatMap((pem) => parsed(pem, leaf)));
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

  const unused = storedPairs(found, open).filter(({ certificate }) => homeOf(certificate) === undefined);
  const placeholderFor = (pem: string, leaf: Leaf): string | undefined => {
    const own = parsed(pem, leaf)[0]?.certificate;
    const certificate = own ?? served.find((other) => isKeyOf(pem, other.certificate))?.certificate;
    const home = certificate && objects[homeOf(certificate) ?? -1];
    const isCa = own && ((own.ca && !own.subjectAltName) || /^ca\b|^root/i.test(String(leaf.path.at(-1))));
    const part: CertificatePart = isCa ? 'trusted' : own ? 'certificate' : 'key';
    return home ? certificatePlaceholder(part, home.metadata.name) : caPlaceholder(pem, own, unused);
  };
  return open.filter((leaf) => {
    const placeholders = blocksOf(leaf).map((pem) => placeholderFor(pem, leaf));
    const isLoneKey = !found.some(({ certificate }) =>
      blocksOf(leaf).some((pem) => isKeyOf(pem, certificate)),
    );
    if (placeholders.every((text) => !text) && isLoneKey) return true;
    if (!placeholders.every(Boolean)) {
      replacements.set(leaf, undefined);
      return false;
    }
    // The same text may also contain a random password, which the caller replaces.
    leaf.texts = leaf.texts.map((text) => withPlaceholders(text, placeholders));
    if (new Set(leaf.texts).size > 1) return true;
    replacements.set(leaf, leaf.texts[0]);
    return false;
  });
}

/** A CA that signs nothing in the templates is for the operator to sign with, so each install gets one. */
function caPlaceholder(pem: string, own: X509Certificate | undefined, unused: Found[]) {
  const home = unused.find(({ certificate }) =>
    own ? own.fingerprint === certificate.fingerprint : isKeyOf(pem, certificate),
  );
  if (!home) return undefined;
  const { id } = home.leaf;
  if (own) return generatedPlaceholder({ form: 'authority', length: CA_DAYS, id });
  const form = home.certificate.publicKey.asymmetricKeyType === 'rsa' ? 'rsa' : 'ecdsa';
  return generatedPlaceholder({ form, length: 0, id: keyIdOf(id) });
}

/** The certificates that Secrets contain with their keys, and unencoded, so that an install can read both back. */
function storedPairs(found: Found[], leaves: Leaf[]): Found[] {
  const stored = leaves.filter(({ isSecret, texts: [text = ''] }) => isSecret && text.search(ENCODED) < 0);
  const blocks = stored.flatMap(blocksOf);
  return found.filter(
    ({ certificate, leaf }) => stored.includes(leaf) && blocks.some((pem) => isKeyOf(pem, certificate)),
  );
}

/** Decodes base64 PEM, which would be taken for a random word. PEM that is the same in all renderings is left alone. */
function decoded(texts: string[]): string[] {
  return texts.map((text) =>
    text.replace(ENCODED_PEM, (word) =>
      texts.every((other) => other.includes(word))
        ? word
        : encodedPlaceholder(Buffer.from(word, 'base64').toString()),
    ),
  );
}

function withPlaceholders(text: string, placeholders: (string | undefined)[]): string {
  const left = [...placeholders];
  return text.replace(PEM, () => left.shift() ?? '');
}

/** The leaf's PEM blocks, without the indentation that they have inside a configuration file. */
function blocksOf({ texts: [text = ''] }: Leaf): string[] {
  return (text.match(PEM) ?? []).map((pem) => pem.replace(/^ +/gm, ''));
}

function parsed(pem: string, leaf: Leaf): Found[] {
  return attempt(() => [{ leaf, certificate: new X509Certificate(pem) }]) ?? [];
}

function isKeyOf(pem: string, certificate: X509Certificate): boolean {
  return attempt(() => certificate.checkPrivateKey(createPrivateKey(pem))) ?? false;
}

function hostsOf({ subjectAltName = '', subject }: X509Certificate): string[] {
  const names = [...subjectAltName.matchAll(/(?:DNS|IP Address):([^\s,]+)/g)].map(([, name = '']) => name);
  return names.length > 0 ? names : [/CN=([-\w.*]+)$/m.exec(subject)?.[1] ?? 'localhost'];
}
