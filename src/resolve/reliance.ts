// Which installed operators meet the requirements of another.
import { packageOf } from '../catalog/properties.ts';
import { withCel } from './cel/rule.ts';
import type { InstalledOperator } from './problem.ts';
import { describeTest, passes, requirementsOf } from './requirement.ts';

const WORK_LIMIT = 1_000_000;

export interface Reliance<T> {
  /** The object of "requires …". */
  requirement: string;
  metBy: T[];
}

export function reliancesOf<T extends InstalledOperator>(
  dependent: T,
  candidates: T[],
): Promise<Reliance<T>[]> {
  return withCel(() =>
    requirementsOf(dependent.properties).wellFormed.map(({ test }) => {
      const meter = { spent: 0, limit: WORK_LIMIT };
      const meets = (candidate: T) =>
        passes(test, { ...candidate, package: packageOf(candidate.properties)?.name }, meter);
      return { requirement: describeTest(test), metBy: candidates.filter(meets) };
    }),
  );
}
