// The objects that a bundle ships beside its CSV and CRDs.
import { OWNER_LABELS } from '../api/labels.ts';
import { clusterRoleBindings, definitionOf, serviceAccounts } from '../meta/builtin.ts';
import { shortened } from '../meta/hash.ts';
import { isRecord, type Manifest, stamped } from '../meta/object.ts';
import { isKind } from '../meta/resource.ts';
import { componentLabels, type Installation, type Rendered } from './installation.ts';
import { SHIPPABLE_KINDS } from './shippable.ts';

export function renderShipped(installation: Installation): Rendered[] {
  const { bundle, csv, scope } = installation;
  return (bundle?.others ?? []).map((shipped) => {
    const namespace = isNamespaced(shipped, installation) ? scope.namespace : undefined;
    const labels = {
      ...componentLabels(installation),
      ...(!namespace && { [OWNER_LABELS.name]: shortened(csv.metadata.name) }),
    };
    const object = withLocalSubjects(
      { ...shipped, metadata: { ...shipped.metadata, namespace } },
      scope.namespace,
    );
    return {
      purpose: isKind(object, serviceAccounts) ? 'account' : 'shipped',
      object: stamped(object, { labels }),
      // Two installs bind different ServiceAccounts.
      ...(isKind(object, clusterRoleBindings) && {
        fallbackName: `${object.metadata.name}:${scope.namespace}`,
      }),
    };
  });
}

function isNamespaced(object: Manifest, { bundle }: Installation): boolean {
  const ownKind = definitionOf(object, bundle?.crds ?? []);
  return ownKind
    ? ownKind.spec.scope === 'Namespaced'
    : SHIPPABLE_KINDS.get(object.kind)?.namespaced !== false;
}

/**
 * A ServiceAccount with no namespace can only be the bundle's own. One that names a namespace is left as it
 * is, as in OLM: moving it would hand its permissions to a ServiceAccount that the bundle did not name.
 */
function withLocalSubjects(object: Manifest, namespace: string): Manifest {
  if (!isKind(object, clusterRoleBindings) || !Array.isArray(object.subjects)) return object;
  const subjects = object.subjects.map((subject: unknown) =>
    isRecord(subject) && subject.kind === serviceAccounts.kind && !subject.namespace
      ? { ...subject, namespace }
      : subject,
  );
  return { ...object, subjects };
}
