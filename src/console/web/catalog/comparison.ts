// How the packages that are being compared are written in an address.
import type { PackageSummary } from '../../../browse/model.ts';
import { catalogOf } from '../address.ts';

export const MOST_COMPARED = 4;

export const referenceTo = (summary: PackageSummary) => `${catalogOf(summary)}/${summary.name}`;

export function choiceIn(reference: string): { name: string; catalog?: string } {
  const [, catalog, name = reference] = /^([^/]*\/[^/]*)\/(.*)$/.exec(reference) ?? [];
  return { name, catalog };
}
