import type { Subscription } from '../../api/subscription.ts';
import { isStrictVersion } from '../../catalog/version.ts';

/**
 * Whether a group's plan waits for someone to approve it. Whoever names one exact version has approved the way
 * there, so that Git alone can drive a Manual Subscription. That is no consent to what others want of the group.
 */
export function needsApproval(group: Subscription[], moving: Subscription[]): boolean {
  const manual = group.filter(({ spec }) => spec.installPlanApproval?.toLowerCase() === 'manual');
  return manual.length > 0 && !(manual.every(isPinned) && moving.some(isPinned));
}

function isPinned({ spec: { version = '', rollbackTo } }: Subscription): boolean {
  return !rollbackTo && isStrictVersion(version.trim().replace(/^=?v?/, ''));
}
