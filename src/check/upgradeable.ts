import { Blocker } from '../api/blocker.ts';
import type { OperatorCondition } from '../api/operator-condition.ts';
import { conditionOf } from '../meta/conditions.ts';

const UPGRADEABLE = 'Upgradeable';

/** Throws a Blocker while the running operator, or an admin on its behalf, reports that it is not upgradeable. */
export function checkUpgradeable(condition: OperatorCondition | undefined): void {
  if (!condition) return;
  const { metadata, spec, status } = condition;
  const override = conditionOf(spec?.overrides, UPGRADEABLE);
  // Operators that were built for v1 of this API write the status instead of the spec.
  const own = conditionOf(spec?.conditions ?? status?.conditions, UPGRADEABLE);
  const effective = override ?? own;
  if (!effective || (override ? override.status === 'True' : own?.status !== 'False')) return;

  const said = `${metadata.name} is not upgradeable: ${effective.message || effective.reason}`.replace(
    /\.?$/,
    '.',
  );
  const fix = override
    ? 'An admin has set this in spec.overrides of its OperatorCondition; remove that to go on.'
    : 'The upgrade goes on when it says otherwise, or when spec.overrides of its OperatorCondition sets Upgradeable to True.';
  throw new Blocker('OperatorConditionNotUpgradeable', `${said} ${fix}`);
}
