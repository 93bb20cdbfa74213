// An install as far as it can be worked out with no cluster.
import type { OperatorGroup } from '../api/operator-group.ts';
import type { Scope } from '../api/scope.ts';
import type { Overrides } from '../api/subscription.ts';
import type { Bundle, BundleContent } from '../catalog/model.ts';
import { checkInstallModes, scopeOf } from '../check/scope.ts';
import { checkStrategy } from '../check/strategy.ts';
import type { KubeObject, Manifest } from '../meta/object.ts';
import { readBundle } from '../render/bundle.ts';
import { renderCsv } from '../render/csv.ts';
import { render } from '../render/render.ts';

/** Webhooks select their namespaces by the OperatorGroup's uid, which only a cluster can give. */
const GROUP_UID = '00000000-0000-0000-0000-000000000000';

export function offlineScope(namespace: string, name: string, targetNamespaces: string[]): Scope {
  const group = {
    metadata: { name, namespace, uid: GROUP_UID },
    spec: { targetNamespaces },
  } as OperatorGroup;
  return scopeOf(namespace, [group], { get: (metadata) => ({ metadata }) as KubeObject, list: () => [] });
}

export function offlineInstall(
  { bundle: entry, content, replaces }: { bundle: Bundle; content: BundleContent; replaces?: string },
  scope: Scope,
  overrides: Overrides,
): { objects: Manifest[]; warnings: string[] } {
  const bundle = readBundle(content.manifests);
  const csv = renderCsv(bundle, entry, scope, replaces);
  checkInstallModes(csv, scope);
  checkStrategy(csv, scope);
  const { objects, warnings } = render({ csv, package: entry.package, bundle, scope, overrides });
  return {
    objects: [{ ...csv }, ...objects.map(({ object }) => object)],
    warnings: warnings.map(({ message }) => message),
  };
}
