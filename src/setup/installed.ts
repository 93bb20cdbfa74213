import type { KubeClient } from '../kube/client.ts';
import { clusterRoleBindings, type Deployment, deployments } from '../meta/builtin.ts';
import { textAt } from '../meta/strings.ts';
import { isStewards } from './objects.ts';
import { DEFAULT_NAMESPACE, NAME } from './settings.ts';

export interface Installed {
  namespace: string;
  deployment?: Deployment;
}

/** Anyone can give a Deployment Steward's name and labels, so it is the ClusterRoleBinding that tells where to look. */
export async function findSteward(client: KubeClient, otherwise = DEFAULT_NAMESPACE): Promise<Installed> {
  const binding = await client.get(clusterRoleBindings, { name: NAME });
  const namespace =
    (binding && isStewards(binding) && textAt(binding, 'subjects', 0, 'namespace')) || otherwise;
  const deployment = await client.get(deployments, { namespace, name: NAME });
  return { namespace, deployment: deployment && isStewards(deployment) ? deployment : undefined };
}
