// What would mend a conflict. None of its facts can be left out, so changing any one of them lifts it.
import { listOf, truncate } from '../../text/prose.ts';
import type { Alternative, Fact, Requires, Unusable } from '../failure.ts';
import { lowestKubeVersion } from './conflict.ts';
import { catalogName, packageName, releaseName } from './names.ts';

/** The surest first. The first fact is the one that the explanation is about. */
export function remediesFor(facts: Fact[], alternative?: Alternative): string[] {
  const remedies = [
    ...(alternative ? [takeAlternative(alternative)] : []),
    ...facts.flatMap((fact) => (fact.kind === 'unusable' ? mendFlaw(fact, facts) : [])),
    ...supplyMissing(facts.filter((fact) => fact.kind === 'requires')),
    ...settleRivalry(facts, alternative),
  ];
  if (remedies.length > 0) return remedies;

  const packages = new Set(
    facts.flatMap((fact) => (fact.kind === 'exclusive' ? fact.rivals.map(packageName) : [])),
  );
  return [`ask the catalog's maintainer to settle the conflict over ${listOf([...packages])}`];
}

function takeAlternative({ subscription, change, gives }: Alternative): string {
  const named = subscription ? ` Subscription ${subscription}` : '';
  switch (change.kind) {
    case 'wait':
      return `let${named} upgrade as far as ${releaseName(gives)}`;
    case 'switch':
      return `switch${named} to channel ${change.channel} to get ${releaseName(gives)}`;
    case 'drop':
      return `remove spec.${change.field}${named && ` from${named}`} to get ${releaseName(gives)}`;
  }
}

function mendFlaw({ flaw, bundles }: Unusable, facts: Fact[]): string[] {
  const name = packageName(bundles[0]!);
  switch (flaw.kind) {
    case 'deprecated':
      return [`use a catalog or channel that offers another version of ${name}`];
    case 'rolled-back':
      return [`get a later version of ${name} into the channel`];
    case 'kube-version':
      return [`upgrade Kubernetes to ${lowestKubeVersion(facts)}`];
    case 'malformed':
      return [`ask the catalog's maintainer to correct ${name}`];
    case 'install-mode':
      return flaw.supported.length > 0
        ? [`install ${name} under an OperatorGroup for ${listOf(flaw.supported, { joiner: 'or' })}`]
        : [`ask the catalog's maintainer to give ${name} an install mode`];
  }
}

function supplyMissing(requirements: Requires[]): string[] {
  const missing = new Map<string, string>();
  const repairs: string[] = [];
  for (const { absence, package: pkg, requirement } of requirements) {
    if (absence?.kind === 'set-aside')
      repairs.push(`repair ${pkg} in catalog ${catalogName(absence.catalog)}`);
    else if (absence && !missing.has(pkg ?? requirement))
      missing.set(pkg ?? requirement, truncate(requirement, 120));
  }
  const wanted = listOf([...missing.values()], { limit: 2, joiner: 'or' });
  return wanted ? [...repairs, `add a catalog that has ${wanted}`] : repairs;
}

function settleRivalry(facts: Fact[], alternative?: Alternative): string[] {
  const newcomers = facts.flatMap((fact) =>
    fact.kind === 'subscribed' && !fact.installed ? fact.subscription : [],
  );
  const choice =
    newcomers.length > 1
      ? [`${alternative ? '' : 'change or '}delete Subscription ${listOf(newcomers, { joiner: 'or' })}`]
      : [];

  const dependents = new Set(
    facts.flatMap((fact) => (fact.kind === 'requires' ? fact.dependents.map(packageName) : [])),
  );
  const incumbents = facts.slice(1).flatMap((fact) => {
    if (fact.kind === 'kept') {
      const name = releaseName(fact.operator);
      return fact.subscription
        ? `see what holds up Subscription ${fact.subscription}`
        : `uninstall ${name} or give it a Subscription`;
    }
    if (fact.kind !== 'subscribed' || !fact.installed) return [];
    const mayRelent = !alternative && !fact.version && dependents.has(fact.package);
    return [
      ...(mayRelent ? [`wait for a version of ${fact.package} that fits`] : []),
      `uninstall ${fact.package} if you can do without it`,
    ];
  });
  return [...choice, ...incumbents];
}
