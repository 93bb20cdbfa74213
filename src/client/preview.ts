// What the manager would do with a Subscription, new or changed. Nothing is stored.
import { packageManifests } from '../api/package-manifest.ts';
import { isSegment } from '../kube/paths.ts';
import type { KubeObject } from '../meta/object.ts';
import { type Resource, typeOf } from '../meta/resource.ts';
import type { Wanted } from '../plan/preview.ts';
import { truncate } from '../text/prose.ts';
import type { Access } from './access.ts';
import type { Preview } from './model.ts';
import { byEitherRoute } from './routes.ts';

/** What is posted to `packagemanifests/NAME/preview`. It comes back with a status. */
export interface PackagePreview extends KubeObject {
  spec?: Wanted;
  status?: Preview;
}

export const packagePreviews: Resource<PackagePreview> = {
  apiVersion: packageManifests.apiVersion,
  kind: 'PackagePreview',
  plural: packageManifests.plural,
  namespaced: true,
};

/** Rejects with NoRoute if the package API is of no use and the user lacks the manager's rights. */
export function preview(access: Access, wanted: Wanted): Promise<Preview> {
  return byEitherRoute(access, {
    served: () => ask(access, wanted),
    direct: async () => (await import('./local-preview.ts')).rehearseAsUser(access, wanted),
  });
}

async function ask({ client }: Access, spec: Wanted): Promise<Preview> {
  const { name } = spec.subscription.spec;
  if (!isSegment(name)) throw new Error(`"${truncate(name, 100)}" is not the name of a package.`);
  const metadata = { name, namespace: spec.subscription.metadata.namespace };
  const question = { ...typeOf(packagePreviews), metadata, spec };
  const { status } = await client.create(packagePreviews, question, { subresource: 'preview' });
  if (!status) throw new Error('The package API answered without a preview.');
  return status;
}
