import type { LabelSelector } from '../meta/selector.ts';

/** The single target of a group that covers every namespace. */
export const ALL_NAMESPACES = '';

/** Where the operators of one namespace work: its OperatorGroup, resolved. */
export interface Scope {
  namespace: string;
  group: string;
  /** Sorted. */
  targets: string[];
  /** The targets that exist, and so can have Roles and RoleBindings. */
  liveTargets: string[];
  /** Picks the same namespaces for webhooks. Absent for all namespaces. */
  selector?: LabelSelector;
  /** The ServiceAccount that installs are written as. */
  serviceAccount?: string;
  /** What operator pods are told to watch, if not the targets: while a new scope is blocked, they keep the old one. */
  watched?: string[];
  /** Namespaces that have left the operator's team. They are not targets, and the operator may have no roles there. */
  closed?: string[];
}

export function isGlobal(targets: readonly string[]): boolean {
  return targets.includes(ALL_NAMESPACES);
}
