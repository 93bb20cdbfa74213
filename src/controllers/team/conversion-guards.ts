// Keeps a conversion guard for each CRD that a team converts alone, and no other.
import { isLapsed } from '../../check/policy/lapse.ts';
import type { Cluster } from '../../install/cluster.ts';
import { ownersOf } from '../../install/marks.ts';
import { guardedNamespaces } from '../../install/policy/conversion-guard.ts';
import { converterOf, homesOf, isOverreaching, limitsOn } from '../../install/policy/converters.ts';
import { WorkQueue } from '../../kube/queue.ts';
import { admissionPolicies, admissionPolicyBindings, type Crd, crds } from '../../meta/builtin.ts';
import type { KubeObject, Manifest } from '../../meta/object.ts';
import { isKind } from '../../meta/resource.ts';
import {
  conversionGuardName,
  guardedConverterOf,
  PREPARED_LABEL,
  renderConversionGuard,
} from '../../render/conversion-guard.ts';
import type { Context } from '../context.ts';
import { Keeper } from '../keeper.ts';

const KEY = 'all';
/** How long a guard that was written before its CRD waits for that. */
const AWAITING_CRD = 60_000;

export function conversionGuardController({ cluster, log }: Context): WorkQueue {
  const { apis, objects, policies, signal } = cluster;
  const keeper = new Keeper(cluster);
  const limitedCrds = () =>
    (objects.list(crds) as Manifest[] as Crd[]).filter((crd) => limitsOn(crd, cluster).length > 0);

  async function reconcile(): Promise<{ retryIn: number } | void> {
    if (limitedCrds().length > 0) {
      if (!(await apis.resourceFor(admissionPolicies.apiVersion, admissionPolicies.kind))) return;
      await Promise.all(
        [admissionPolicies, admissionPolicyBindings].map((kind) => objects.watch(kind, signal)),
      );
    }
    const limited = limitedCrds();
    // Where a policy has lapsed, nothing says any more which namespaces are the team's, so its guard stays as it is.
    const lapsed = limited.filter((crd) => limitsOn(crd, cluster).some(isLapsed));
    const early = objects.list(admissionPolicies).filter((guard) => waitLeft(guard, limited) > 0);
    const untouched = [
      ...lapsed.filter((crd) => isGuarded(crd, cluster)).map(conversionGuardName),
      ...early.map(({ metadata }) => metadata.name),
    ];
    const wanted = limited
      .filter((crd) => !lapsed.includes(crd) && !untouched.includes(conversionGuardName(crd)))
      .flatMap((crd) => guardFor(crd, cluster));
    for (const resource of [admissionPolicies, admissionPolicyBindings]) {
      await keeper.keepOnly(
        resource,
        wanted.filter(({ kind }) => kind === resource.kind),
        objects
          .list(resource)
          .filter((live) => guardedConverterOf(live) && !untouched.includes(live.metadata.name)),
      );
    }
    if (early.length > 0) return { retryIn: Math.min(...early.map((guard) => waitLeft(guard, limited))) };
  }

  const queue = new WorkQueue({ name: 'conversion-guard', concurrency: 1, log, reconcile });
  objects.onChange((object) => {
    if (isKind(object, crds) ? converterOf(object) : guardedConverterOf(object)) queue.add(KEY);
  });
  policies.onChange(() => queue.add(KEY));
  cluster.groups.onChange(() => queue.add(KEY));
  return queue;
}

/**
 * A converter that already served others when its policy was tightened gets no guard, which would stop their work.
 * One that has a guard keeps it, so that a team cannot shed it by widening its OperatorGroup.
 */
function guardFor(crd: Crd, cluster: Cluster): Manifest[] {
  const home = converterOf(crd) ?? '';
  const sharing = { wanted: crd, live: crd, home, rivals: ownersOf(crd) };
  if (!isGuarded(crd, cluster) && isOverreaching(sharing, cluster)) return [];
  return renderConversionGuard(
    crd,
    home,
    guardedNamespaces(limitsOn(crd, cluster), homesOf(sharing), cluster),
  );
}

function isGuarded(crd: Crd, { objects }: Cluster): boolean {
  const live = objects.get(admissionPolicies, { name: conversionGuardName(crd) });
  return live !== undefined && guardedConverterOf(live) === converterOf(crd);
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
