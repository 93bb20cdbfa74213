// What is checked before Steward is installed, upgraded or removed. Each check returns its blockers, with their fixes.
import { compareVersions, parseLenientVersion } from '../catalog/version.ts';
import type { KubeClient } from '../kube/client.ts';
import { isAllowed } from '../kube/reviews.ts';
import {
  clusterRoleBindings,
  clusterRoles,
  type Crd,
  crds,
  type Deployment,
  deployments,
} from '../meta/builtin.ts';
import type { KubeObject } from '../meta/object.ts';
import { type Resource, splitApiVersion } from '../meta/resource.ts';
import { textAt } from '../meta/strings.ts';
import { packageVersion } from '../package.ts';
import { listOf, oneOf } from '../text/prose.ts';
import { isStewards, VERSION_LABEL } from './objects.ts';
import { DEFAULT_NAMESPACE, NAME } from './settings.ts';

/** The first version with ValidatingAdmissionPolicy. */
export const OLDEST_KUBERNETES = '1.30';

export function checkKubernetes(gitVersion: string): string[] {
  const version = parseLenientVersion(gitVersion.replace(/[-+].*/, ''));
  return version && compareVersions(version, `${OLDEST_KUBERNETES}.0`) < 0
    ? [
        `Kubernetes is at ${version}, and Steward needs ${OLDEST_KUBERNETES} or later. Upgrade the cluster first.`,
      ]
    : [];
}

/** Whoever installs Steward grants it every permission, and so must be allowed to. */
export async function checkPermissions(
  client: KubeClient,
  needs: { verbs: string[]; resources: Resource<KubeObject>[]; namespace: string },
): Promise<string[]> {
  const questions = [...new Set(needs.resources)].flatMap((resource) => {
    const grants = resource === clusterRoles && needs.verbs.includes('create') ? ['escalate', 'bind'] : [];
    return [...needs.verbs, ...grants].map((verb) => ({
      verb,
      group: splitApiVersion(resource.apiVersion).group,
      resource: resource.plural,
      namespace: resource.namespaced ? needs.namespace : undefined,
    }));
  });
  const answers = await Promise.all(questions.map((question) => isAllowed(client, question)));
  const lacking = questions.flatMap(({ verb, resource }, at) => (answers[at] ? [] : `${verb} ${resource}`));
  return lacking.length > 0 ? [`You may not ${oneOf(lacking)}. Run this as a cluster admin.`] : [];
}

export async function checkStoredVersions(client: KubeClient, wanted: Crd[]): Promise<string[]> {
  const blockers = await Promise.all(
    wanted.map(async ({ metadata, spec }) => {
      const stored = (await client.get(crds, metadata))?.status?.storedVersions ?? [];
      const lost = stored.filter((version) => !spec.versions.some(({ name }) => name === version));
      if (lost.length === 0) return [];
      return [
        `CRD ${metadata.name} may have objects stored as ${listOf(lost)}, which this release does not define. ` +
          'Use a release that does, or rewrite those objects and take the version out of status.storedVersions.',
      ];
    }),
  );
  return blockers.flat();
}

export function versionOf(installed: Deployment | undefined): string | undefined {
  return parseLenientVersion(installed?.metadata.labels?.[VERSION_LABEL] ?? '');
}

export function checkDowngrade(installed: Deployment | undefined): string[] {
  const version = versionOf(installed);
  if (!version || compareVersions(version, packageVersion()) <= 0) return [];
  return [
    `Steward ${version} is installed, and this is ${packageVersion()}, whose CRDs may drop fields that are in use. ` +
      `Run the steward command of ${version} or later, or pass --allow-downgrade.`,
  ];
}

export function checkNotHelms(installed: Deployment | undefined, command: 'upgrade' | 'uninstall'): string[] {
  const { namespace, annotations } = installed?.metadata ?? {};
  const release = annotations?.['meta.helm.sh/release-name'];
  return release
    ? [`Helm manages this Steward, as the release ${release} in ${namespace}. Use helm ${command}.`]
    : [];
}

export function refuseIfAny(blockers: string[]): void {
  if (blockers.length > 0)
    throw new Error(`nothing was changed.\n${blockers.map((blocker) => `- ${blocker}`).join('\n')}`);
}

/** Anyone can give a Deployment Steward's name and labels, so it is the ClusterRoleBinding that tells where to look. */
export async function findSteward(client: KubeClient, otherwise = DEFAULT_NAMESPACE) {
  const binding = await client.get(clusterRoleBindings, { name: NAME });
  const namespace =
    (binding && isStewards(binding) && textAt(binding, 'subjects', 0, 'namespace')) || otherwise;
  const deployment = await client.get(deployments, { namespace, name: NAME });
  return { namespace, deployment: deployment && isStewards(deployment) ? deployment : undefined };
}
