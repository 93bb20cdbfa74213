import type { Access } from '../access.ts';
import type { Operator } from '../operators.ts';
import type { ClusterSnapshot } from '../snapshot.ts';

/** What every check is given. */
export interface CheckContext {
  access: Access;
  snapshot: ClusterSnapshot;
  namespace?: string;
  /** The operators to check. The snapshot may contain others, which they are related to. */
  operators: Operator[];
  /** A check adds a sentence on whatever it could not look at. */
  unseen: Set<string>;
}
