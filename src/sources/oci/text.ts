// Small files that people hand over: Docker configs, certificates and keys.
import { X509Certificate } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { decodeText } from '../../text/encoding.ts';
import { codeOf } from '../files.ts';
import { SourceError } from '../source.ts';

export async function readGivenFile(path: string, flag: string): Promise<Buffer> {
  try {
    return await readFile(path);
  } catch (error) {
    throw new SourceError(`${flag} ${path} cannot be read (${codeOf(error)}). Name a file that can be.`);
  }
}

/** The DER in each PEM block with this label, however its lines were indented, wrapped or joined. */
export function pemBlocks(text: string, label: string): Buffer[] {
  const block = new RegExp(`-----BEGIN ${label}-----([^-]*)-----END ${label}-----`, 'g');
  return Array.from(text.matchAll(block), ([, body = '']) =>
    Buffer.from(body.replace(/\\[nr]/g, ''), 'base64'),
  );
}

/** Takes PEM or DER, and gives PEM. */
export function parseCaCertificates(bytes: Buffer, origin: string): string[] {
  const blocks = pemBlocks(decodeText(bytes), 'CERTIFICATE');
  try {
    return (blocks.length > 0 ? blocks : [bytes]).map((der) => new X509Certificate(der).toString());
  } catch {
    throw new SourceError(
      `${origin} is not a certificate. Give the CA's, which starts with -----BEGIN CERTIFICATE-----.`,
    );
  }
}
