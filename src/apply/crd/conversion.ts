// What happens to a CRD's conversion when its converter is removed, and when another operator takes over.
import { WRITTEN_BY_ANNOTATION } from '../../api/labels.ts';
import { canResumeConversion, UNCONVERTED } from '../../check/crd/conversion.ts';
import { storedVersions } from '../../check/crd/versions.ts';
import { type Conversion, type Crd, crds, servedVersions, services } from '../../meta/builtin.ts';
import { keyOf, parseKey, type StringMap } from '../../meta/object.ts';
import type { Cluster } from '../../state/cluster.ts';
import { isDeleted } from '../../state/lineage.ts';
import { type OwnerName, ownersOf } from '../../state/owner-metadata.ts';
import { revisionOf } from '../../state/revisions.ts';
import { ConversionForbidden, prepareConversion, type Sharing } from './converters.ts';

const NO_CONVERSION = { strategy: 'None', webhook: null };
const KEEPS_EVERYTHING = {
  openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true },
};

/** The parts of a merge patch. */
interface CrdPatch {
  spec: object;
  annotations?: StringMap;
}

/**
 * Hands conversion over, or turns it off, if its Service is being deleted. A dead webhook would make the objects
 * unreadable and hang the deletion of namespaces.
 */
export async function endOfConversion(
  crd: Crd,
  owner: OwnerName,
  users: string[],
  cluster: Cluster,
): Promise<CrdPatch | undefined> {
  const service = crd.spec.conversion?.webhook?.clientConfig?.service;
  if (!service) return undefined;
  const managed = cluster.objects.get(services, service);
  const isGone = !managed && !(await cluster.client.get(services, service, { metadataOnly: true }));
  const isEnding = managed
    ? ownersOf(managed).every((user) => user === keyOf(owner) || isDeleted(user, cluster))
    : isGone && (users.length === 0 || service.namespace === owner.namespace);
  return isEnding ? withoutConverter(crd, users, cluster) : undefined;
}

/** Has one of the `candidates` convert the CRD for all its `users` in place of the present converter, or else nobody. */
export async function withoutConverter(
  crd: Crd,
  users: string[],
  cluster: Cluster,
  candidates = users,
): Promise<CrdPatch | undefined> {
  if (crd.spec.versions.length === 1) return { spec: { conversion: NO_CONVERSION } };
  const conversion = await handedOver(crd, users, candidates, cluster);
  if (conversion) return { spec: { conversion } };
  const whole = await cluster.client.get(crds, crd.metadata);
  return whole && withoutConversion(whole, { isInUse: users.length > 0 });
}

/**
 * Unconverted, any other version than the stored one would show an object without the fields that it lacks, and a write
 * through it would store that. So the storage version alone is served.
 */
export function withoutConversion(crd: Crd, { isInUse }: { isInUse: boolean }): CrdPatch {
  const isMixed = storedVersions(crd).length > 1;
  const versions = crd.spec.versions.map((version) => {
    const served = version.storage === true;
    // Server-side apply reads an object by the schema of each version in its managedFields, and fails on unknown fields.
    // An install on an earlier release brings no schemas when it takes over, so they are kept for it where that is safe.
    const keepsSchema = !isMixed && (served || isInUse);
    return {
      ...version,
      served,
      ...(!keepsSchema && { schema: KEEPS_EVERYTHING, selectableFields: undefined }),
    };
  });
  // The content matches no release, so replace its hash: the next release is then checked against the objects.
  const author = (crd.metadata.annotations?.[WRITTEN_BY_ANNOTATION] ?? '//').replace(/[^/]*$/, UNCONVERTED);
  return { spec: { conversion: NO_CONVERSION, versions }, annotations: { [WRITTEN_BY_ANNOTATION]: author } };
}

/** The `spec` of a merge patch for an install that converts a CRD's objects, but leaves its schemas as they are. */
export async function conversionPatch(
  { live, wanted }: Sharing,
  conversion: Conversion | undefined,
  { client }: Cluster,
): Promise<object> {
  const whole = live && canResumeConversion(live, wanted) ? await client.get(crds, live.metadata) : undefined;
  const served = servedVersions(wanted);
  const versions = whole?.spec.versions.map((version) => ({
    ...version,
    served: served.includes(version.name),
  }));
  return { conversion, versions };
}

/**
 * Another install of the release that wrote the CRD has the same webhook. That install sees the change as drift and writes its own
 * CA. Until then a conversion fails, which loses nothing.
 */
async function handedOver(
  crd: Crd,
  users: string[],
  candidates: string[],
  cluster: Cluster,
): Promise<Conversion | undefined> {
  const { webhook } = crd.spec.conversion ?? {};
  const author = crd.metadata.annotations?.[WRITTEN_BY_ANNOTATION] ?? '';
  for (const user of [...new Set(candidates)].sort()) {
    const { origin, version, namespace = '' } = revisionOf(parseKey(user), cluster)?.spec ?? {};
    const service = { name: '', ...webhook?.clientConfig?.service, namespace };
    if (!author.startsWith(`${origin?.package}/${version}/`) || !cluster.objects.get(services, service))
      continue;

    const clientConfig = { ...webhook?.clientConfig, service };
    const conversion = { strategy: 'Webhook', webhook: { ...webhook, clientConfig } };
    const wanted = { ...crd, spec: { ...crd.spec, conversion } };
    const coOwners = users.filter((other) => other !== user);
    try {
      return await prepareConversion({ wanted, live: crd, home: namespace, coOwners }, cluster);
    } catch (error) {
      if (!(error instanceof ConversionForbidden)) throw error;
    }
  }
  return undefined;
}
