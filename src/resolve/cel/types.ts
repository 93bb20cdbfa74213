import type { Property } from '../../catalog/model.ts';

/** Counts the work of testing bundles, in units that do not depend on the machine. */
export interface Meter {
  spent: number;
  readonly limit: number;
}

/** Whether a bundle's properties pass. The result means nothing once the meter is past its limit. */
export type CelRule = (properties: readonly Property[], meter: Meter) => boolean;
