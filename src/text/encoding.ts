import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';

/** The WHATWG Encoding standard's `decode`: UTF-8, unless a byte-order mark says UTF-16, as Windows PowerShell writes. */
export function decodeText(bytes: Uint8Array): string {
  return legacyHookDecode(bytes);
}

/** Completes an error about text with NUL characters, which none of the formats that Steward reads allows. */
export const HAS_NUL = 'has NUL characters, as UTF-16 without a byte-order mark does. Save the file as UTF-8';
