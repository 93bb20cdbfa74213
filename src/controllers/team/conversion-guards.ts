// While a team may convert a CRD only because it is alone on it, keeps objects from being created outside its namespaces.
import { isLapsed } from '../../check/policy/lapse.ts';
import type { Cluster } from '../../install/cluster.ts';
import { ownersOf } from '../../install/marks.ts';
import { converterOf, isOverreaching, limitsOn } from '../../install/policy/converters.ts';
import { WorkQueue } from '../../kube/queue.ts';
import { admissionPolicies, admissionPolicyBindings, type Crd, crds } from '../../meta/builtin.ts';
import { type Manifest, parseKey } from '../../meta/object.ts';
import { isKind } from '../../meta/resource.ts';
import {
  conversionGuardName,
  guardedConverterOf,
  renderConversionGuard,
} from '../../render/conversion-guard.ts';
import type { Context } from '../context.ts';
import { Keeper } from '../keeper.ts';

const KEY = 'all';

export function conversionGuardController({ cluster, log }: Context): WorkQueue {
  const { apis, objects, policies, signal } = cluster;
  const keeper = new Keeper(cluster);
  const limitedCrds = () =>
    (objects.list(crds) as Manifest[] as Crd[]).filter((crd) => limitsOn(crd, cluster).length > 0);

  async function reconcile(): Promise<void> {
    if (limitedCrds().length > 0) {
      if (!(await apis.resourceFor(admissionPolicies.apiVersion, admissionPolicies.kind))) return;
      await Promise.all(
        [admissionPolicies, admissionPolicyBindings].map((kind) => objects.watch(kind, signal)),
      );
    }
    const limited = limitedCrds();
    // Where a policy has lapsed, nothing says any more which namespaces are the team's, so its guard stays as it is.
    const lapsed = limited.filter((crd) => limitsOn(crd, cluster).some(isLapsed));
    const untouched = lapsed.filter((crd) => isGuarded(crd, cluster)).map(conversionGuardName);
    const wanted = limited.flatMap((crd) => (lapsed.includes(crd) ? [] : guardFor(crd, cluster)));
    for (const resource of [admissionPolicies, admissionPolicyBindings]) {
      await keeper.keepOnly(
        resource,
        wanted.filter(({ kind }) => kind === resource.kind),
        objects
          .list(resource)
          .filter((live) => guardedConverterOf(live) && !untouched.includes(live.metadata.name)),
      );
    }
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
  const [first = [], ...others] = limitsOn(crd, cluster).map((policy) =>
    cluster.policies.namespacesOf(policy),
  );
  const common = first.filter((name) => others.every((names) => names.includes(name)));
  // An install whose namespace has left the team since then must still be able to work.
  const homes = sharing.rivals.flatMap((owner) => parseKey(owner).namespace ?? []);
  return renderConversionGuard(crd, home, [...common, ...homes]);
}

function isGuarded(crd: Crd, { objects }: Cluster): boolean {
  const live = objects.get(admissionPolicies, { name: conversionGuardName(crd) });
  return live !== undefined && guardedConverterOf(live) === converterOf(crd);
}
