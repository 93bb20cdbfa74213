// Which of the installs that share a CRD converts its objects. A converter reads and rewrites them in every namespace.
import { Blocker, orBlocker } from '../../api/blocker.ts';
import { ALL_NAMESPACES } from '../../api/scope.ts';
import type { TeamPolicy } from '../../api/team-policy.ts';
import { isUnconverted } from '../../check/crd/conversion.ts';
import { convertsByWebhook, hasSameVersions } from '../../check/crd/versions.ts';
import { describeViolations, detailsOf } from '../../check/policy/violation.ts';
import { conversionViolations } from '../../check/policy/webhooks.ts';
import type { Conversion, Crd } from '../../meta/builtin.ts';
import { keyOf, parseKey } from '../../meta/object.ts';
import type { Cluster } from '../../state/cluster.ts';
import { objectsOf, storedPages } from '../../state/stored-objects.ts';
import { listOf } from '../../text/prose.ts';
import { guardedNamespaces, prepareGuard } from './conversion-guard.ts';

export interface Sharing {
  wanted: Crd;
  live?: Crd;
  /** The namespace of the install that wants the CRD. */
  home: string;
  /** The keys of the other installs that own the CRD. */
  coOwners: string[];
  /** The install only joins the CRD's owners, and does not write its schemas. */
  isJoining?: boolean;
}

/** A team's operator would convert objects that are not the team's. */
export class ConversionForbidden extends Blocker {}

/** The current converter stays while it is installed and allowed. Throws ConversionForbidden if no install may convert. */
export async function conversionAfter(sharing: Sharing, cluster: Cluster): Promise<Conversion | undefined> {
  let first: ConversionForbidden | undefined;
  for (const candidate of candidatesFor(sharing)) {
    const blocker =
      blockerFromOwners(candidate, sharing, cluster) ??
      (await blockerFromStored(candidate, sharing, cluster));
    if (!blocker) return candidate.spec.conversion;
    first ??= blocker;
  }
  throw first;
}

/** As `conversionAfter`, for a CRD that is about to be written. If a team becomes the converter, its guard is written first. */
export async function prepareConversion(sharing: Sharing, cluster: Cluster): Promise<Conversion | undefined> {
  const conversion = await conversionAfter(sharing, cluster);
  const crd = { ...sharing.wanted, spec: { ...sharing.wanted.spec, conversion } };
  const [converter, limits] = [converterOf(crd), limitsOn(crd, cluster)];
  if (!converter || converter === converterOf(sharing.live) || limits.length === 0) return conversion;
  const admitted = guardedNamespaces(converter, limits, ownerNamespacesOf(sharing), cluster);
  await prepareGuard(crd, converter, admitted, cluster);
  const blocker = await blockerFromStored(crd, sharing, cluster);
  if (blocker) throw blocker;
  return conversion;
}

export function ownerNamespacesOf({ home, coOwners }: Sharing): string[] {
  return [home, ...coOwners.flatMap((coOwner) => parseKey(coOwner).namespace ?? [])];
}

/** A policy, a scope or a namespace's team can change with no change to the CRD. */
export function isConversionForbidden(sharing: Sharing, cluster: Cluster): boolean {
  return sharing.live !== undefined && blockerFromOwners(sharing.live, sharing, cluster) !== undefined;
}

/** Whether another install of the same CSV is the converter. If both wrote the CRD, each would see the other's write as drift. */
export function isConvertedBySameCsv({ live, coOwners }: Sharing, csvName: string): boolean {
  const namespace = converterOf(live);
  return namespace !== undefined && coOwners.includes(keyOf({ namespace, name: csvName }));
}

/** The CRDs whose conversion could be used, in order of preference. */
function candidatesFor({ wanted, live, coOwners, isJoining }: Sharing): Crd[] {
  if (!live) return [wanted];
  if (!isJoining) {
    const isTaken = coOwners.some((coOwner) => parseKey(coOwner).namespace === converterOf(live));
    return isTaken && convertsByWebhook(wanted) ? [live, wanted] : [wanted];
  }
  // A CRD that is kept as a later release left it must still call the webhook of an operator that runs.
  if (!convertsByWebhook(wanted) || !hasSameVersions(live, wanted)) return [live];
  if (coOwners.length === 0) return [wanted];
  return isUnconverted(live) ? [wanted, live] : [live, wanted];
}

export function converterOf(crd: Crd | undefined): string | undefined {
  return crd?.spec.conversion?.webhook?.clientConfig?.service?.namespace;
}

/** The policies that keep the CRD's converter to its own team. */
export function limitsOn(crd: Crd, { policies }: Cluster): TeamPolicy[] {
  const converter = converterOf(crd);
  return converter
    ? policies.of(converter).filter((policy) => conversionViolations(crd, policy).length > 0)
    : [];
}

function blockerFromOwners(crd: Crd, sharing: Sharing, cluster: Cluster): ConversionForbidden | undefined {
  const { coOwners } = sharing;
  const limits = limitsOn(crd, cluster);
  if (limits.length === 0) return undefined;
  const served = ownerNamespacesOf(sharing).flatMap((namespace) => {
    const scope = orBlocker(() => cluster.scopeOf(namespace));
    return [namespace, ...(scope instanceof Blocker ? [] : scope.targets)];
  });
  const reached = crd.spec.scope === 'Namespaced' ? served : [ALL_NAMESPACES];
  const found = violationIn(crd, reached, limits, cluster);
  const shared = coOwners.length > 0 ? `It is shared with ${listOf(coOwners)}. ` : '';
  return (
    found &&
    new ConversionForbidden('PolicyViolation', `${found.cause}. ${shared}${found.needs}`, found.details)
  );
}

/** A removed operator may have left objects outside the team. They are listed only when the converter changes. */
async function blockerFromStored(
  crd: Crd,
  { live }: Sharing,
  cluster: Cluster,
): Promise<ConversionForbidden | undefined> {
  const limits = converterOf(crd) === converterOf(live) ? [] : limitsOn(crd, cluster);
  if (!live || limits.length === 0) return undefined;
  for await (const page of storedPages(cluster.client, objectsOf(live), { metadataOnly: true })) {
    const places = page.map(({ metadata }) => metadata.namespace ?? ALL_NAMESPACES);
    const found = violationIn(crd, places, limits, cluster);
    // No watch reports when those objects are deleted, so use the reason OwnerConflict, which is retried.
    if (found)
      return new ConversionForbidden(
        'OwnerConflict',
        `${found.cause}, and some are stored. ${found.needs}`,
        found.details,
      );
  }
  return undefined;
}

function violationIn(crd: Crd, namespaces: string[], limits: TeamPolicy[], { policies }: Cluster) {
  const outside = [...new Set(namespaces)].filter((name) =>
    limits.some((policy) => !policies.selects(policy, name)),
  );
  if (outside.length === 0) return undefined;
  const findings = limits
    .filter((policy) => outside.some((name) => !policies.selects(policy, name)))
    .map((policy) => ({ policy: policy.metadata.name, violations: conversionViolations(crd, policy) }));
  const where = outside.includes(ALL_NAMESPACES)
    ? 'the whole cluster'
    : `namespace ${listOf(outside.sort())}`;
  return {
    cause: `The webhook in namespace ${converterOf(crd)} would convert CRD ${crd.metadata.name}'s objects in ${where}`,
    needs: findings.map(describeViolations).join(' '),
    details: detailsOf(findings),
  };
}
