import type { CatalogSource } from '../../api/catalog-source.ts';
import type { InstallPlan } from '../../api/install-plan.ts';
import type { PlannedBundle } from '../../api/plan-intent.ts';
import type { Member } from './resolving.ts';

/** Why a Subscription gets no plan. */
export interface Obstacle {
  /** The condition that reports it. Absent for a wait that will end by itself. */
  type?: 'ResolutionFailed' | 'BundleUnpackFailed';
  reason: string;
  /** A more telling reason for the Ready condition, where OLM's own are too coarse. */
  cause?: string;
  message: string;
}

/** All that a Subscription's status is worked out from. */
export interface Standing extends Member {
  catalogs: CatalogSource[];
  /** The latest plan that moves this Subscription, and its part in that. */
  planned?: { plan: InstallPlan; bundle: PlannedBundle };
  obstacle?: Obstacle;
  /** Why it is not on a newer version that exists. */
  blocked?: string;
  /** The version before the installed one has not gone yet. */
  isHandingOver: boolean;
  /** The CSV's phase reflects the current config and patches. */
  hasOverrides: boolean;
  deprecations: { type: string; message: string }[];
}
