// Finds OLM's controllers, which must never run beside Steward's: each would undo the other's writes.
import { uniqueBy } from '../collections.ts';
import type { KubeClient, ListOptions } from '../kube/client.ts';
import { clusterRoleBindings, type Deployment, deployments } from '../meta/builtin.ts';
import { keyOf } from '../meta/object.ts';
import { recordsAt, textAt } from '../meta/strings.ts';
import { listOf } from '../text/prose.ts';

const CONTROLLERS = ['olm-operator', 'catalog-operator'];
const USUAL_NAMESPACES = ['olm', 'operator-lifecycle-manager', 'openshift-operator-lifecycle-manager'];
const OLM_ROLES = /operator-lifecycle-manager|^cluster-admin$/;

/** Between them these find every candidate. Charts put a prefix on the names, and keep the labels. */
export const OLM_SELECTORS: ListOptions[] = [
  ...CONTROLLERS.map((name) => ({ fieldSelector: `metadata.name=${name}` })),
  { labelSelector: `app in (${CONTROLLERS.join()})` },
];

export interface Olm {
  /** Its controllers' Deployments, running or stopped. */
  controllers: Deployment[];
  /** The controllers' namespace. Absent if there are none. */
  namespace?: string;
  /** Whether any of them is meant to run. */
  isLive: boolean;
  isOpenShift: boolean;
}

export async function findOlm(client: KubeClient, globalNamespace = 'olm'): Promise<Olm> {
  const [{ groups }, ...found] = await Promise.all([
    client.getPath<{ groups: { name: string }[] }>('/apis'),
    ...OLM_SELECTORS.map((selector) => client.list(deployments, selector)),
  ]);
  const controllers = await controllersAmong(found.flat(), client, globalNamespace);
  return {
    controllers,
    namespace: controllers[0]?.metadata.namespace,
    isLive: controllers.some(isMeantToRun),
    isOpenShift:
      groups.some(({ name }) => name === 'config.openshift.io') ||
      controllers.some(({ metadata }) => metadata.namespace?.startsWith('openshift-')),
  };
}

export function isMeantToRun({ spec }: Deployment): boolean {
  return spec.replicas !== 0;
}

/** Anyone can give a Deployment OLM's name. Outside OLM's usual namespaces, it counts only with OLM's permissions. */
export async function controllersAmong(
  candidates: Deployment[],
  client: KubeClient,
  globalNamespace: string,
): Promise<Deployment[]> {
  const distinct = uniqueBy(candidates, (found) => keyOf(found.metadata));
  const isInUsualNamespace = ({ metadata: { namespace = '' } }: Deployment) =>
    [globalNamespace, ...USUAL_NAMESPACES].includes(namespace);
  if (distinct.every(isInUsualNamespace)) return distinct;

  const privileged = (await client.list(clusterRoleBindings))
    .filter((binding) => OLM_ROLES.test(textAt(binding, 'roleRef', 'name') ?? ''))
    .flatMap((binding) => recordsAt(binding, 'subjects'))
    .map((subject) => `${textAt(subject, 'namespace')}/${textAt(subject, 'name')}`);
  const hasPermissions = ({ metadata, spec }: Deployment) =>
    privileged.includes(`${metadata.namespace}/${spec.template.spec?.serviceAccountName}`);
  return distinct.filter((found) => isInUsualNamespace(found) || hasPermissions(found));
}

/** Why Steward will not work here, and what to do about it. */
export function describeLiveOlm({
  controllers,
  isOpenShift,
}: Pick<Olm, 'controllers' | 'isOpenShift'>): string {
  const running = controllers.filter(isMeantToRun).map(({ metadata }) => keyOf(metadata));
  const remedy = isOpenShift
    ? 'OpenShift restarts its own OLM, so Steward cannot be used on it.'
    : 'To take over from it, run: steward migrate';
  return `OLM is running in this cluster (Deployment ${listOf(running)}), and Steward does not work beside it. ${remedy}`;
}
