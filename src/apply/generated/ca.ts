// Makes certificates and their keys.
import 'reflect-metadata';
import { KeyObject, randomBytes, webcrypto } from 'node:crypto';
import { isIP } from 'node:net';
import * as x509 from '@peculiar/x509';
import type { Certificate } from '../../render/installation.ts';

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
const RSA = {
  name: 'RSASSA-PKCS1-v1_5',
  modulusLength: 2048,
  publicExponent: new Uint8Array([1, 0, 1]),
  hash: 'SHA-256',
};
/** Allows for an API server whose clock is behind. */
const BACKDATING = 60 * 60_000;

function newKeys(algorithm: typeof ALGORITHM | typeof RSA = ALGORITHM) {
  return webcrypto.subtle.generateKey(algorithm, true, ['sign', 'verify']);
}

function pemOf(key: webcrypto.CryptoKey): string {
  const type = key.algorithm.name === RSA.name ? 'pkcs1' : 'sec1';
  return KeyObject.from(key).export({ type, format: 'pem' }).toString();
}

/** A CA for an operator to sign its own certificates with. */
export async function newCa(
  days: number,
  { isRsa }: { isRsa: boolean },
): Promise<{ certificate: string; key: string }> {
  const algorithm = isRsa ? RSA : ALGORITHM;
  const keys = await newKeys(algorithm);
  const certificate = await x509.X509CertificateGenerator.createSelfSigned({
    notBefore: new Date(Date.now() - BACKDATING),
    notAfter: new Date(Date.now() + days * 24 * 60 * 60_000),
    signingAlgorithm: algorithm,
    name: `CN=steward-${randomBytes(8).toString('hex')}`,
    keys,
    extensions: [
      new x509.BasicConstraintsExtension(true, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign | x509.KeyUsageFlags.digitalSignature, true),
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
    ],
  });
  return { certificate: `${certificate.toString('pem')}\n`, key: pemOf(keys.privateKey) };
}

/** A serving certificate under a CA of its own, whose key is thrown away. */
export async function issue(
  hosts: string[],
  notAfter: Date,
  { isClientToo = false } = {},
): Promise<Omit<Certificate, 'trusted'>> {
  const [caKeys, keys] = await Promise.all([newKeys(), newKeys()]);
  const common = { notBefore: new Date(Date.now() - BACKDATING), notAfter, signingAlgorithm: ALGORITHM };

  const ca = await x509.X509CertificateGenerator.createSelfSigned({
    ...common,
    name: `CN=steward-${randomBytes(8).toString('hex')}`,
    keys: caKeys,
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
      await x509.SubjectKeyIdentifierExtension.create(caKeys.publicKey),
    ],
  });
  const certificate = await x509.X509CertificateGenerator.create({
    ...common,
    subject: [{ CN: [hosts[0]?.slice(0, 64) ?? ''] }],
    issuer: ca.subject,
    publicKey: keys.publicKey,
    signingKey: caKeys.privateKey,
    extensions: [
      new x509.BasicConstraintsExtension(false, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      new x509.ExtendedKeyUsageExtension([
        x509.ExtendedKeyUsage.serverAuth,
        ...(isClientToo ? [x509.ExtendedKeyUsage.clientAuth] : []),
      ]),
      new x509.SubjectAlternativeNameExtension(
        hosts.map((value) => ({ type: isIP(value) ? 'ip' : 'dns', value })),
      ),
      await x509.AuthorityKeyIdentifierExtension.create(caKeys.publicKey),
    ],
  });
  return {
    authority: `${ca.toString('pem')}\n`,
    certificate: `${certificate.toString('pem')}\n`,
    key: pemOf(keys.privateKey),
  };
}
