import { formatSize, MAX_BUNDLE_BYTES } from '../catalog/limits.ts';
import { fetchFailureOf } from '../text/prose.ts';

const TIME_LIMIT = 120_000;

export function isUrl(text: string): boolean {
  return /^https?:\/\//i.test(text);
}

export async function download(url: string): Promise<Buffer> {
  try {
    if (!URL.canParse(url)) throw new Error('it is not a URL');
    const response = await fetch(url, { signal: AbortSignal.timeout(TIME_LIMIT) });
    if (!response.ok) throw new Error(`the server answered ${response.status}`);
    const chunks: Uint8Array[] = [];
    let size = 0;
    for await (const chunk of response.body ?? []) {
      if ((size += chunk.length) > MAX_BUNDLE_BYTES)
        throw new Error(`it is past the limit of ${formatSize(MAX_BUNDLE_BYTES)}`);
      chunks.push(chunk);
    }
    return Buffer.concat(chunks);
  } catch (error) {
    const shown = (text: string) => text.replace(/\/\/[^/@\s]*@/g, '//');
    throw new Error(
      `${shown(url)} cannot be fetched: ${shown(fetchFailureOf(error))}. Check the address, or import a local copy.`,
    );
  }
}
