// A team may convert a CRD that no other team uses. For that time, an admission policy denies writes outside the team.
import type { TeamPolicy } from '../../api/team-policy.ts';
import { ApiError } from '../../kube/errors.ts';
import { pause } from '../../kube/timing.ts';
import { admissionPolicies, admissionPolicyBindings, type Crd } from '../../meta/builtin.ts';
import { type KubeObject, stamped } from '../../meta/object.ts';
import { describe, isKind } from '../../meta/resource.ts';
import {
  conversionGuardName,
  guardedConverterOf,
  namespacesOfGuard,
  PREPARED_LABEL,
  renderConversionGuard,
} from '../../render/conversion-guard.ts';
import type { Cluster } from '../../state/cluster.ts';

/** An API server picks up admission policies once a second. */
export const ADMISSION_POLICY_DELAY_MS = 2000;

/** `homes` are the namespaces of the CRD's installs. The guard admits one whose policy has lapsed, since that belongs to no other team. */
export function guardedNamespaces(
  converter: string,
  limits: TeamPolicy[],
  homes: string[],
  { policies }: Cluster,
): string[] {
  const [first = [], ...others] = limits.map((policy) => policies.namespacesOf(policy));
  return [
    ...first.filter((name) => others.every((names) => names.includes(name))),
    ...homes.filter(
      (home) => policies.lapsedIn(home).length > 0 && !policies.isAnotherTeams(home, converter),
    ),
  ];
}

/** Absent unless the CRD has a guard that was made for this converter. */
export function guardOf(
  crd: Crd,
  converter: string | undefined,
  { objects }: Cluster,
): KubeObject | undefined {
  const guard = objects.get(admissionPolicies, { name: conversionGuardName(crd) });
  return guard && converter && guardedConverterOf(guard) === converter ? guard : undefined;
}

/** The cache has only a guard's metadata. */
export async function admittedBy(guard: KubeObject, { client }: Cluster): Promise<string[] | undefined> {
  const whole = await client.get(admissionPolicies, guard.metadata);
  return whole && namespacesOfGuard(whole);
}

/** Resolves once the guard is in effect, so that the CRD can be given its converter with no write slipping in between. */
export async function prepareGuard(
  crd: Crd,
  converter: string,
  namespaces: string[],
  { apis, client, objects, signal }: Cluster,
): Promise<void> {
  if (!(await apis.resourceFor(admissionPolicies.apiVersion, admissionPolicies.kind))) return;
  const labels = { [PREPARED_LABEL]: String(Date.now()) };
  const written: KubeObject[] = [];
  for (const object of renderConversionGuard(crd, converter, namespaces)) {
    const resource = isKind(object, admissionPolicies) ? admissionPolicies : admissionPolicyBindings;
    await objects.watch(resource, signal);
    const { metadata } = await client.apply(resource, stamped(object, { labels }), { metadataOnly: true });
    written.push({ ...object, metadata });
  }
  await pause(ADMISSION_POLICY_DELAY_MS, signal);
  signal.throwIfAborted();
  const lost = written.find((object) => {
    const live = objects.find(object);
    return !live || live.metadata.uid !== object.metadata.uid || guardedConverterOf(live) !== converter;
  });
  if (lost) throw new ApiError(409, 'Conflict', `${describe(lost)} has changed, and will be written again`);
}
