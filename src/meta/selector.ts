import type { StringMap } from './object.ts';

interface Expression {
  key: string;
  operator: string;
  values?: string[];
}

export interface LabelSelector {
  matchLabels?: StringMap;
  matchExpressions?: Expression[];
}

const OPERATORS = ['In', 'NotIn', 'Exists', 'DoesNotExist'];

function expressionsOf({ matchLabels = {}, matchExpressions = [] }: LabelSelector): Expression[] {
  const equalities = Object.entries(matchLabels).map(([key, value]) => ({
    key,
    operator: 'In',
    values: [value],
  }));
  return [...equalities, ...matchExpressions];
}

export function selectsEverything(selector: LabelSelector): boolean {
  return expressionsOf(selector).length === 0;
}

/** What Kubernetes would reject in a selector. Unchecked, `NotIn` with no values would match everything. */
export function selectorFault({ matchExpressions = [] }: LabelSelector): string | undefined {
  for (const { key, operator, values = [] } of matchExpressions) {
    if (!OPERATORS.includes(operator)) return `"${operator}" is not one of ${OPERATORS.join(', ')}`;
    const needsValues = operator.endsWith('In');
    if (needsValues !== values.length > 0)
      return `${operator} on "${key}" ${needsValues ? 'needs' : 'takes no'} values`;
  }
  return undefined;
}

export function matches(selector: LabelSelector, labels: StringMap = {}): boolean {
  return expressionsOf(selector).every(({ key, operator, values = [] }) => {
    const present = Object.hasOwn(labels, key);
    const listed = present && values.some((value) => value === labels[key]);
    return { In: listed, NotIn: !listed, Exists: present, DoesNotExist: !present }[operator] === true;
  });
}

/** Whether `wide` selects whatever `narrow` does, under any labels. */
export function isWithin(narrow: LabelSelector, wide: LabelSelector): boolean {
  const implies = ({ key, operator, values = [] }: Expression, other: Expression) => {
    const accepts = (labels: StringMap) => matches({ matchExpressions: [other] }, labels);
    if (operator === 'In') return values.every((value) => accepts({ [key]: value }));
    if (operator === 'DoesNotExist') return accepts({});
    return operator === other.operator && (other.values ?? []).every((value) => values.includes(value));
  };
  return expressionsOf(wide).every((other) =>
    expressionsOf(narrow).some((own) => own.key === other.key && implies(own, other)),
  );
}

/** The only values of a label that a selector admits, if it names them. */
export function valuesAdmitted(selector: LabelSelector, label: string): string[] | undefined {
  return expressionsOf(selector).find(({ key, operator }) => key === label && operator === 'In')?.values;
}

/** The query form of a selector that the API server has accepted, whose keys and values need no escaping. */
export function formatSelector(selector: LabelSelector): string {
  return expressionsOf(selector)
    .map(({ key, operator, values = [] }) => {
      if (operator.endsWith('In')) return `${key} ${operator.toLowerCase()} (${values.join(',')})`;
      return operator === 'Exists' ? key : `!${key}`;
    })
    .join(',');
}

const TERM = /^(!)?\s*([\w./-]+)(?:\s*(==?|!=)\s*([\w.-]*)|\s+(in|notin)\s*\(([^()]*)\))?$/;

/** Reads the form that `kubectl -l` takes. */
export function parseSelector(text: string): LabelSelector {
  const terms = text.match(/(?:[^,(]|\([^)]*\)?)+/g) ?? [];
  return { matchExpressions: terms.map((term) => parseTerm(term.trim())) };
}

function parseTerm(term: string): Expression {
  const [, negated, key, comparison, value = '', membership, list] = TERM.exec(term) ?? [];
  if (!key || (negated && (comparison || membership))) {
    throw new Error(
      `"${term}" is not a label selector; write key=value, key!=value, key, !key or key in (a,b)`,
    );
  }
  if (!comparison && !membership) return { key, operator: negated ? 'DoesNotExist' : 'Exists' };
  const operator = comparison === '!=' || membership === 'notin' ? 'NotIn' : 'In';
  return { key, operator, values: list?.split(',').map((item) => item.trim()) ?? [value] };
}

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
