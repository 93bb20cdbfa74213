// Applies an install's objects in the order that they need each other.
import { isRoleBinding } from '../meta/builtin.ts';
import { identityOf } from '../meta/resource.ts';
import { allEnded } from '../parallel.ts';
import type { Purpose, Rendered } from '../render/installation.ts';
import type { Applier } from './applier.ts';
import type { ApplyContext } from './context.ts';
import type { IssuedCertificate } from './generated/certificates.ts';
import { settleReplicaSets } from './replace/old-replica-sets.ts';

export function withPurpose(objects: Rendered[], ...purposes: Purpose[]): Rendered[] {
  return objects.filter(({ purpose }) => purposes.includes(purpose));
}

export async function applySupport(
  objects: Rendered[],
  applier: Applier,
  issued: IssuedCertificate[],
  { cluster }: ApplyContext,
) {
  // Kubernetes lets an account bind only a role that exists and that it could have written.
  const support = withPurpose(objects, 'account', 'rights', 'shipped', 'condition', 'service');
  await applier.apply(support.filter(({ object }) => !isRoleBinding(object)));
  await applier.apply(support.filter(({ object }) => isRoleBinding(object)));
  if (issued.some(({ isNew }) => isNew)) {
    await applier.apply(
      withPurpose(objects, 'registration').filter(({ object }) => cluster.objects.find(object)),
    );
  }
  await applier.apply(withPurpose(objects, 'certificate'));
}

export async function applyWorkloads(
  objects: Rendered[],
  applier: Applier,
  beforeUserRoles: () => Promise<void>,
  { cluster, health }: ApplyContext,
) {
  const workloads = withPurpose(objects, 'workload').map(({ object }) => object);
  const generations = () =>
    workloads
      .map((object) => cluster.objects.find(object)?.metadata)
      .map((metadata) => `${metadata?.uid} ${metadata?.generation}`)
      .join();
  const before = generations();
  const userRoles = withPurpose(objects, 'userRole');
  const mayApplyUserRoles = userRoles.every(({ object }) => cluster.objects.find(object))
    ? Promise.resolve()
    : beforeUserRoles();
  await allEnded([
    applier.apply(withPurpose(objects, 'workload')),
    mayApplyUserRoles.then(() => applier.apply(userRoles)),
  ]);
  await settleReplicaSets(workloads, cluster);
  const unhealthy = health.check(
    objects.flatMap(({ purpose, object }) => (purpose === 'registration' ? [] : object)),
  );

  // A webhook that is registered before its server runs blocks requests, perhaps those that would start it.
  const registrations = withPurpose(objects, 'registration').filter(
    ({ object, timing }) =>
      !unhealthy || timing?.isAwaitedByOperator || applier.entries.has(identityOf(object)),
  );
  await applier.apply(registrations);
  return {
    unhealthy: unhealthy ?? health.check(registrations.map(({ object }) => object)),
    startedRollout: generations() !== before,
  };
}
