/** The packages that cannot be installed, and what Steward must say. Each cause was confirmed in the bundle. */
export const REFUSALS: Record<string, RegExp> = {};
