// Objects that come back from a backup arrive one by one, in any order. Each is given a while for the rest to follow.
import { NAMESPACE_UID_ANNOTATION } from '../api/labels.ts';
import type { OperatorRevision } from '../api/operator-revision.ts';
import type { KubeObject, StringMap } from '../meta/object.ts';
import type { ClusterState } from './cluster-state.ts';

const GRACE = 2 * 60_000;

/** In milliseconds, and 0 once it is over. */
export function graceLeft({ metadata }: KubeObject, grace = GRACE): number {
  return Math.max(0, Date.parse(metadata.creationTimestamp ?? '') + grace - Date.now());
}

/** Whether the revision was written under another UID, and no CSV has used it since. */
export function isRestoredRevision({ metadata, spec }: OperatorRevision): boolean {
  return spec.uid !== undefined && spec.uid !== metadata.uid;
}

/** An annotation by which a restored object can be told from a new one: its namespace was made anew too. */
export function namespaceUidOf(namespace: string, { namespaces }: ClusterState): StringMap {
  const uid = namespaces.get({ name: namespace })?.metadata.uid;
  return uid ? { [NAMESPACE_UID_ANNOTATION]: uid } : {};
}

export function isFromEarlierNamespace({ metadata }: KubeObject, cluster: ClusterState): boolean {
  const uid = metadata.annotations?.[NAMESPACE_UID_ANNOTATION];
  return (
    uid !== undefined && uid !== namespaceUidOf(metadata.namespace ?? '', cluster)[NAMESPACE_UID_ANNOTATION]
  );
}
