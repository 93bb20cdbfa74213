import type { Access } from '../access.ts';
import type { Operator } from '../operators.ts';
import type { ClusterSnapshot } from '../snapshot.ts';

export interface CheckupOptions {
  /** Only this namespace's operators and custom resources are checked, and nothing that belongs to the whole cluster. */
  namespace?: string;
  /** Such as 1.35. Absent: the one after the cluster's. */
  kubeVersion?: string;
  /** In milliseconds, how old an operator must be to count as idle. */
  idleAfter: number;
}

/** What every check is given. */
export interface CheckContext extends CheckupOptions {
  access: Access;
  snapshot: ClusterSnapshot;
  /** The operators to check. The snapshot may contain others, which they are related to. */
  operators: Operator[];
  /** A check adds a sentence on whatever it could not look at. */
  unseen: Set<string>;
}
