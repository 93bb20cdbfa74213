import { toJson } from '../meta/json.ts';
import type { KubeObject } from '../meta/object.ts';
import type { Resource } from '../meta/resource.ts';
import { unicodeEscape } from '../text/prose.ts';
import type { Headers } from './impersonation.ts';

export const JSON_TYPE = 'application/json';
export const PATCH_TYPES = {
  merge: 'application/merge-patch+json',
  json: 'application/json-patch+json',
  strategic: 'application/strategic-merge-patch+json',
};

export function accept(metadataOnly?: boolean, as = 'PartialObjectMetadata'): Headers {
  return metadataOnly ? { accept: `${JSON_TYPE};as=${as};g=meta.k8s.io;v=v1,${JSON_TYPE}` } : {};
}

/** The server reads an apply as YAML, which refuses or folds a few characters that JSON leaves bare. */
export function encode(body: unknown): Buffer {
  return Buffer.from(toJson(body).replace(/[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g, unicodeEscape));
}

/** Listed built-in objects come with no kind, and metadata-only ones with a kind of their own. */
export function typed<T extends KubeObject>({ apiVersion, kind }: Resource<T>, object: T): T {
  return object.kind && object.kind !== 'PartialObjectMetadata'
    ? object
    : Object.assign(object, { apiVersion, kind });
}
