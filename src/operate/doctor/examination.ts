import type { Access } from '../access.ts';
import type { Operator } from '../operators.ts';
import type { Sight } from '../sight.ts';

/** What every check is given. */
export interface Examination {
  access: Access;
  sight: Sight;
  namespace?: string;
  /** Those to check. The sight may hold others, which they are tied to. */
  operators: Operator[];
  /** A check adds a sentence on whatever it could not look at. */
  unseen: Set<string>;
}
