import type { StringMap } from '../meta/object.ts';

const REQUIREMENT = /^(!?)\s*([^\s!=<>(]+)\s*(==?|!=|<|>|in\b|notin\b)?\s*\(?([^)]*)\)?$/;

/** Evaluates a selector in the API's text form. Refusing a malformed one is left to the server. */
export function matchesLabels(selector: string, labels: StringMap = {}): boolean {
  const requirements = selector.match(/(?:[^,(]|\([^)]*\))+/g) ?? [];
  return requirements.every((requirement) => {
    const [, negated, key, operator, operands = ''] = REQUIREMENT.exec(requirement.trim()) ?? [];
    if (key === undefined) return true;
    const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
    const listed = operands.split(',').some((operand) => operand.trim() === value);
    switch (operator) {
      case undefined:
        return negated ? value === undefined : value !== undefined;
      case '!=':
      case 'notin':
        return !listed;
      case '<':
        return Number(value || NaN) < Number(operands);
      case '>':
        return Number(value || NaN) > Number(operands);
      default:
        return listed;
    }
  });
}
