import type { StringMap } from '../meta/object.ts';
import { matches, parseSelector } from '../meta/selector.ts';

// Queries may also compare numbers, which a LabelSelector cannot express.
const COMPARISON = /([\w./-]+)\s*([<>])\s*(\d+)/g;

/** Evaluates the `labelSelector` of a list or a watch, as the API server does. */
export function matchesLabels(query: string, labels: StringMap = {}): boolean {
  const inBounds = [...query.matchAll(COMPARISON)].every(([, key = '', operator, bound]) => {
    const value = Number(labels[key] || NaN);
    return operator === '<' ? value < Number(bound) : value > Number(bound);
  });
  return inBounds && matches(parseSelector(query.replace(COMPARISON, '$1')), labels);
}
