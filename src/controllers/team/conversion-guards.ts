// Keeps a conversion guard for each CRD that a team converts alone, and no other.
import type { Context } from '../../actions/context.ts';
import { admittedBy, guardedNamespaces, guardOf } from '../../apply/crd/conversion-guard.ts';
import {
  converterOf,
  isConversionForbidden,
  limitsOn,
  ownerNamespacesOf,
} from '../../apply/crd/converters.ts';
import { StandaloneObjects } from '../../apply/standalone.ts';
import { isLapsed } from '../../check/policy/lapse.ts';
import type { WorkQueue } from '../../kube/queue.ts';
import { admissionPolicies, admissionPolicyBindings, type Crd, crds } from '../../meta/builtin.ts';
import type { KubeObject, Manifest } from '../../meta/object.ts';
import { isKind } from '../../meta/resource.ts';
import {
  conversionGuardName,
  guardedConverterOf,
  PREPARED_LABEL,
  renderConversionGuard,
} from '../../render/conversion-guard.ts';
import type { Cluster } from '../../state/cluster.ts';
import { ownersOf } from '../../state/owner-metadata.ts';
import { hasLeftTeam } from '../../state/scopes.ts';
import { createController, type Result } from '../controller.ts';

const KEY = 'all';
/** How long a guard that was written before its CRD waits for the CRD. */
const AWAITING_CRD = 60_000;

export function conversionGuardController(context: Context): WorkQueue {
  const { cluster } = context;
  const { apis, objects, policies, signal } = cluster;
  const standalone = new StandaloneObjects(cluster);
  const limitedCrds = () =>
    (objects.list(crds) as Manifest[] as Crd[]).filter((crd) => limitsOn(crd, cluster).length > 0);

  async function reconcile(): Promise<Result | void> {
    if (limitedCrds().length > 0) {
      if (!(await apis.resourceFor(admissionPolicies.apiVersion, admissionPolicies.kind))) return;
      await Promise.all(
        [admissionPolicies, admissionPolicyBindings].map((kind) => objects.watch(kind, signal)),
      );
    }
    const limited = limitedCrds();
    const isEarly = (name: string) => {
      const guard = objects.get(admissionPolicies, { name });
      return guard !== undefined && waitLeft(guard, limited) > 0;
    };
    const due = limited.filter((crd) => !isEarly(conversionGuardName(crd)));
    const wanted = (await Promise.all(due.map((crd) => guardFor(crd, cluster)))).flat();
    // An install may write its guard during this pass, so `isEarly` is asked again just before the writes.
    for (const resource of [admissionPolicies, admissionPolicyBindings]) {
      await standalone.applyOnly(
        resource,
        wanted.filter(({ kind, metadata }) => kind === resource.kind && !isEarly(metadata.name)),
        objects.list(resource).filter((live) => guardedConverterOf(live) && !isEarly(live.metadata.name)),
      );
    }
    const waits = objects.list(admissionPolicies).map((guard) => waitLeft(guard, limited));
    return { retryIn: Math.min(...waits.filter((wait) => wait > 0)) };
  }

  const queue = createController(context, { name: 'conversion-guard', concurrency: 1, reconcile });
  objects.onChange((object) => {
    if (isKind(object, crds) ? converterOf(object) : guardedConverterOf(object)) queue.add(KEY);
  });
  policies.onChange(() => queue.add(KEY));
  cluster.groups.onChange(() => queue.add(KEY));
  return queue;
}

/**
 * A converter that already served others when its policy was tightened gets no guard, which would stop their work.
 * A converter that has a guard keeps it, so that a team cannot remove it by widening its OperatorGroup.
 */
async function guardFor(crd: Crd, cluster: Cluster): Promise<Manifest[]> {
  const home = converterOf(crd) ?? '';
  const [guard, limits] = [guardOf(crd, home, cluster), limitsOn(crd, cluster)];
  const sharing = { wanted: crd, live: crd, home, coOwners: ownersOf(crd) };
  const hasLapsed = limits.some(isLapsed);
  const admitted = guard && (await admittedBy(guard, cluster));
  if (!admitted && (hasLapsed || isConversionForbidden(sharing, cluster))) return [];

  const { namespaces, policies } = cluster;
  // Neither a lapse nor a further policy for the converter's namespace takes another namespace from the team.
  const stays = (name: string) =>
    namespaces.get({ name }) &&
    (!policies.isClosedTo(home, name) || (policies.isGoverned(name) && !hasLeftTeam(home, name, cluster)));
  const staying = admitted?.filter(stays) ?? [];
  const selected = hasLapsed ? [] : guardedNamespaces(home, limits, ownerNamespacesOf(sharing), cluster);
  return renderConversionGuard(crd, home, [...staying, ...selected]);
}

/** In milliseconds. It is above 0 only for a guard whose CRD may be about to get that converter. */
function waitLeft(guard: KubeObject, limited: Crd[]): number {
  const { name, labels } = guard.metadata;
  const prepared = labels?.[PREPARED_LABEL];
  const isInUse = limited.some(
    (crd) => conversionGuardName(crd) === name && converterOf(crd) === guardedConverterOf(guard),
  );
  return prepared && !isInUse ? Number(prepared) + AWAITING_CRD - Date.now() : 0;
}
