import type { OperatorName, OperatorRow } from '../../../client/model.ts';

export const idOf = ({ namespace, name }: OperatorName) => `${namespace}/${name}`;

/** A namespace that no policy is known to govern is a team by itself. */
export const teamOf = ({ team, namespace }: OperatorRow) => team ?? namespace;

export const packageOf = (operator: OperatorRow) => operator.package ?? operator.name;

export function mentions(texts: (string | undefined)[], words = ''): boolean {
  const text = texts.join(' ').toLowerCase();
  return words
    .toLowerCase()
    .split(/\s+/)
    .every((word) => text.includes(word));
}

export function filterOperators(
  operators: OperatorRow[],
  wanted: { words?: string; team?: string },
): OperatorRow[] {
  return operators.filter(
    (operator) =>
      (!wanted.team || teamOf(operator) === wanted.team) &&
      mentions(
        [operator.name, operator.package, operator.displayName, operator.namespace, operator.team],
        wanted.words,
      ),
  );
}
