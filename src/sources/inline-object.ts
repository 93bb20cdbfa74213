import type { Property } from '../catalog/model.ts';

/** A manifest as the property that carries it in a file-based catalog. */
export function inlineObject(text: string): Property {
  return { type: 'olm.bundle.object', value: { data: Buffer.from(text).toString('base64') } };
}
