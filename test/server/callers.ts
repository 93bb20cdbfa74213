// Calls the package API on its own port, as the API server or a pod would.
import 'reflect-metadata';
import { KeyObject, webcrypto } from 'node:crypto';
import { request } from 'node:https';
import { text } from 'node:stream/consumers';
import * as x509 from '@peculiar/x509';

export const API = '/apis/packages.operators.coreos.com/v1';

/** With `meanwhile`, the body follows once the server has the request and that has ended. */
export async function callDirectly(cluster, path, { body, meanwhile, ...options }: any = {}): Promise<any> {
  const { spec } = await cluster.get('APIService', 'v1.packages.operators.coreos.com');
  const trust = { ca: Buffer.from(spec.caBundle, 'base64'), servername: 'steward-packages.olm.svc' };
  return new Promise((resolve, reject) => {
    const call = request(
      `https://${cluster.packagesAddress()}${path}`,
      { ...trust, agent: false, ...options },
      (response) => {
        const { statusCode: status, headers } = response;
        text(response).then((content) => resolve({ status, headers, content }), reject);
      },
    ).on('error', reject);
    if (!meanwhile) return void call.end(body);
    call.setHeader('expect', '100-continue').flushHeaders();
    call.on('continue', () => meanwhile().then(() => call.end(body), reject));
  });
}

/** A CA whose own issuer is unknown, as where a company's root has signed a cluster's. */
export async function intermediateCa() {
  const algorithm = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
  const newKeys = () => webcrypto.subtle.generateKey(algorithm, true, ['sign', 'verify']);
  const sign = async (subject, publicKey, issuer, signingKey, isCa) => {
    const extensions = [new x509.BasicConstraintsExtension(isCa, undefined, true)];
    const notBefore = new Date(Date.now() - 60_000);
    const fields = {
      subject,
      publicKey,
      issuer,
      signingKey,
      extensions,
      notBefore,
      signingAlgorithm: algorithm,
    };
    return `${(await x509.X509CertificateGenerator.create(fields)).toString('pem')}\n`;
  };
  const [root, own] = [await newKeys(), await newKeys()];
  return {
    pem: await sign('CN=proxies', own.publicKey, 'CN=root', root.privateKey, true),
    async certify(name) {
      const { publicKey, privateKey } = await newKeys();
      const key = KeyObject.from(privateKey).export({ type: 'pkcs8', format: 'pem' });
      return { cert: await sign(`CN=${name}`, publicKey, 'CN=proxies', own.privateKey, false), key };
    },
  };
}
