// How an install violates a TeamPolicy, as data and as messages.
import type { BlockerDetails } from '../../api/blocker.ts';
import type { PolicyRule } from '../../meta/builtin.ts';
import type { Manifest } from '../../meta/object.ts';
import { listOf } from '../../text/prose.ts';
import { toYaml } from '../../text/yaml.ts';
import { uncovered } from '../rules.ts';

export type Level = 'namespaced' | 'cluster';

const RULES_SHOWN = 8;

export interface Violation {
  /** What must not be written. Empty if the violation is about the operator as a whole. */
  objects: Manifest[];
  /** What the policy would have to allow, or else a whole sentence. */
  needs: { level: Level; rules: PolicyRule[] } | { kind: string } | string;
  /** The object grants nothing by itself, so the install can go ahead without it. */
  isOmittable?: boolean;
}

interface PolicyFinding {
  policy: string;
  violations: Violation[];
}

export function describeViolations({ policy, violations }: PolicyFinding): string {
  const sentences = violations.flatMap(({ needs }) => (typeof needs === 'string' ? needs : []));
  return [`It goes beyond TeamPolicy ${policy}.`, ...[...new Set(sentences)].sort().slice(0, 5)].join(' ');
}

export function detailsOf(findings: PolicyFinding[]): BlockerDetails {
  const excerpts = findings.flatMap(({ policy, violations }) => {
    const additions = listOf(shownAdditions(violations));
    const where = findings.length > 1 ? ` to ${policy}` : '';
    return additions ? `The platform team can allow it by adding ${additions}${where}.` : [];
  });
  return {
    policies: findings.map(({ policy }) => policy),
    excerpt: excerpts.join(' '),
    missingRights: findings.map(amendmentFor).join(''),
  };
}

function shownAdditions(violations: Violation[]): string[] {
  const { permissions, clusterObjects } = additionsFor(violations);
  const rules = Object.entries(permissions).flatMap(([level, missing = []]) => {
    const more = missing.length > RULES_SHOWN ? ` and ${missing.length - RULES_SHOWN} more rules` : '';
    return missing.length > 0
      ? `spec.permissions.${level}: ${JSON.stringify(missing.slice(0, RULES_SHOWN))}${more}`
      : [];
  });
  return [...rules, ...(clusterObjects ? [`spec.clusterObjects: [${clusterObjects.join(', ')}]`] : [])];
}

/** All that the policy's spec lacks, as YAML. Empty if nothing can be added that would help. */
function amendmentFor({ policy, violations }: PolicyFinding): string {
  if (violations.every(({ needs }) => typeof needs === 'string')) return '';
  return `---\n# Add to the spec of TeamPolicy ${policy}:\n${toYaml(additionsFor(violations))}`;
}

function additionsFor(violations: Violation[]) {
  const needs = violations.flatMap((violation) =>
    typeof violation.needs === 'string' ? [] : violation.needs,
  );
  const at = (level: Level) =>
    needs.flatMap((need) => ('level' in need && need.level === level ? need.rules : []));
  const filled = <T>(list: T[]) => (list.length > 0 ? list : undefined);
  const cluster = uncovered(at('cluster'), []);
  return {
    permissions: { namespaced: filled(uncovered(at('namespaced'), cluster)), cluster: filled(cluster) },
    clusterObjects: filled([...new Set(needs.flatMap((need) => ('kind' in need ? need.kind : [])))].sort()),
  };
}
