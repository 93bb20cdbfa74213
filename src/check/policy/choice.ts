// The limits of a TeamPolicy that need no bundle's content: what may be chosen, and for which namespaces.
import satisfies from 'semver/functions/satisfies.js';
import validRange from 'semver/ranges/valid.js';
import { isGlobal } from '../../api/scope.ts';
import type { TeamPolicy } from '../../api/team-policy.ts';
import { WATCH_NAMESPACES } from '../../meta/builtin.ts';
import { keyOf, type ObjectName } from '../../meta/object.ts';
import { selectorFault } from '../../meta/selector.ts';
import { fitsPattern } from '../../text/pattern.ts';
import { listOf } from '../../text/prose.ts';
import { isCovered } from '../rules.ts';
import { isLapsed, lapseLimit } from './lapse.ts';
import type { Violation } from './violation.ts';

export interface Choice {
  /** Both are absent for a CSV that was applied by hand. */
  package?: string;
  catalog?: ObjectName;
  version: string;
}

/** Completes "TeamPolicy x …" with the limit that the choice is beyond, if there is one. */
export function limitOn({ package: name, catalog, version }: Choice, policy: TeamPolicy): string | undefined {
  if (isLapsed(policy)) return lapseLimit(policy);
  const { catalogs, packages } = policy.spec;
  const only = (noun: string, names: string[]) =>
    names.length > 0 ? `allows only ${noun} ${listOf(names, { limit: 8 })}` : `allows no ${noun}`;
  if (catalogs && !(catalog && catalogs.some((pattern) => fitsPattern(keyOf(catalog), pattern))))
    return only('catalogs', catalogs);
  if (!packages) return undefined;

  const entries = packages.filter((entry) => name !== undefined && fitsPattern(name, entry.name));
  const allowed = packages.map((entry) => entry.name);
  if (entries.length === 0) return only('packages', allowed);
  const ranges = entries.map((entry) => entry.version);
  return ranges.some((range) => !range || satisfies(version, range))
    ? undefined
    : `allows only versions ${ranges.join(' or ')} of ${name}`;
}

/** A team's operators serve its own namespaces, or all if they may at least see which there are. */
export function scopeViolations(
  targets: string[],
  { spec }: TeamPolicy,
  isTeams: (namespace: string) => boolean,
): Violation[] {
  if (isGlobal(targets)) {
    if (isCovered(WATCH_NAMESPACES, spec.permissions?.cluster ?? [])) return [];
    return [
      { objects: [], needs: "The OperatorGroup targets all namespaces. List the team's own in it." },
      { objects: [], needs: { level: 'cluster', rules: [WATCH_NAMESPACES] } },
    ];
  }
  const outside = targets.filter((namespace) => !isTeams(namespace));
  if (outside.length === 0) return [];
  const needs = `The OperatorGroup targets ${listOf(outside)}, which the policy does not select.`;
  return [{ objects: [], needs }];
}

export function allowsHost(hostAndPort: string, { spec: { registries = [] } }: TeamPolicy): boolean {
  return registries.some((entry) =>
    fitsPattern(hostAndPort, (/:(\d+|\*)$/.test(entry) ? entry : `${entry}:443`).toLowerCase()),
  );
}

/** What is wrong with a policy. A faulty entry allows nothing. */
export function faultsOf({ spec }: TeamPolicy): string[] {
  const selector = selectorFault(spec.namespaceSelector);
  return [
    ...(selector ? [`In spec.namespaceSelector, ${selector}.`] : []),
    ...(spec.catalogs ?? [])
      .filter((entry) => !/[/*]/.test(entry))
      .map((entry) => `In spec.catalogs, write "${entry}" as namespace/name.`),
    ...(spec.packages ?? []).flatMap(({ name, version }) =>
      version && !validRange(version)
        ? `In spec.packages, "${version}" for ${name} is not a range such as ^1.2.`
        : [],
    ),
  ];
}
