import type { KubeObject, Manifest } from './object.ts';

/** Where the objects of one kind live on the API server. */
export interface Resource<T extends KubeObject = Manifest> {
  readonly apiVersion: string;
  readonly kind: string;
  readonly plural: string;
  readonly namespaced: boolean;
  /** Never set. It carries the type of the objects to the client's methods. */
  readonly objectType?: T;
}

/** The core group is the empty string. */
export function splitApiVersion(apiVersion: string): { group: string; version: string } {
  const slash = apiVersion.lastIndexOf('/');
  return { group: apiVersion.slice(0, Math.max(slash, 0)), version: apiVersion.slice(slash + 1) };
}

export function joinApiVersion(group: string, version: string): string {
  return group ? `${group}/${version}` : version;
}
