// In a deep conflict, most facts only say how one package leads to the next. One line can stand for them.
import { listOf } from '../../text/prose.ts';
import type { Fact } from '../failure.ts';
import { packageName } from './names.ts';

/** The line, and the facts that it does not cover. Nothing if no fact is a mere link. */
export function summariseRoutes(facts: Fact[]): { line: string; rest: Fact[] } | undefined {
  const contested = new Set(
    facts.flatMap((fact) => (fact.kind === 'exclusive' && fact.over === 'package' ? fact.name : [])),
  );
  const isLink = (fact: Fact) =>
    fact.kind === 'requires' &&
    !fact.absence &&
    !fact.providers.some((provider) => contested.has(packageName(provider)));
  const rest = facts.filter((fact) => !isLink(fact));

  const routes = routesFrom(facts);
  const ends = [...new Set(rest.flatMap(packagesAtIssue))].flatMap((name) => {
    const [root, ...through] = routes.get(name) ?? [];
    if (!root) return [];
    return through.length > 0 ? `${name} (through ${listOf(through)})` : name;
  });
  if (rest.length === facts.length || ends.length === 0) return undefined;
  return {
    line: `Dependencies lead from there to ${listOf(ends, { limit: 3 })}, where no choice of versions works`,
    rest,
  };
}

function packagesAtIssue(fact: Fact): string[] {
  if (fact.kind === 'requires') return fact.dependents.map(packageName);
  if (fact.kind === 'unusable') return fact.bundles.map(packageName);
  return fact.kind === 'exclusive' && fact.over !== 'package' ? fact.rivals.map(packageName) : [];
}

/** For each package, the shortest chain of dependents that leads to it from what was asked for. */
function routesFrom(facts: Fact[]): Map<string, string[]> {
  const roots = facts.flatMap((fact) =>
    fact.kind === 'subscribed' ? fact.candidates : fact.kind === 'kept' ? fact.operator : [],
  );
  const routes = new Map(roots.map((root): [string, string[]] => [packageName(root), []]));
  const requirements = facts.filter((fact) => fact.kind === 'requires');
  for (const [name, route] of routes) {
    for (const { dependents, providers } of requirements) {
      if (packageName(dependents[0]!) !== name) continue;
      for (const provider of providers.map(packageName))
        if (!routes.has(provider)) routes.set(provider, [...route, name]);
    }
  }
  return routes;
}
