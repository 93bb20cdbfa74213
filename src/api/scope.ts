import type { LabelSelector } from '../meta/selector.ts';

/** The single target of a group that covers every namespace. */
export const ALL_NAMESPACES = '';

/** Where the operators of one namespace work: its OperatorGroup, resolved. */
export interface Scope {
  namespace: string;
  group: string;
  /** Sorted. */
  targets: string[];
  /** The targets that exist, and so can hold RBAC. */
  liveTargets: string[];
  /** Picks the same namespaces for webhooks. Absent for all namespaces. */
  selector?: LabelSelector;
  /** The account that installs are written as. */
  serviceAccount?: string;
  /** What its pods are told to watch, if not the targets: while a new scope is refused, they keep the old one. */
  watched?: string[];
  /** Namespaces that have left the operator's team. They are no targets, and it may have no roles there. */
  closed?: string[];
}

export function isGlobal(targets: readonly string[]): boolean {
  return targets.includes(ALL_NAMESPACES);
}
