import type { Manifest } from '../../meta/object.ts';
import { identityOf } from '../../meta/resource.ts';
import type { Installation, Rendered } from '../../render/installation.ts';
import { render } from '../../render/render.ts';

/** What a catalog of the platform team's renders with no config and no patches, placed as `itemOf` has its objects. */
export function publishedObjects(installation: Installation, itemOf: Map<Manifest, Rendered>): Manifest[] {
  const placeOf = new Map([...itemOf].map(([object, item]) => [identityOf(item.object), object.metadata]));
  return render({ ...installation, overrides: {} }).objects.map(({ object }) => {
    const { namespace } = placeOf.get(identityOf(object)) ?? object.metadata;
    return { ...object, metadata: { ...object.metadata, namespace } };
  });
}
