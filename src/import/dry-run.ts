// Renders a new bundle as a manager would, so that a catalog never gets one that cannot be read.
import type { Scope } from '../api/scope.ts';
import type { Manifest } from '../meta/object.ts';
import { readBundle } from '../render/bundle.ts';
import { render } from '../render/render.ts';
import type { Session } from './packaging.ts';

const NAMESPACE = 'operators';

export function rehearse(manifests: Manifest[], note: Session['note']): void {
  const bundle = readBundle(manifests);
  const scope: Scope = {
    group: NAMESPACE,
    namespace: NAMESPACE,
    targets: [NAMESPACE],
    liveTargets: [NAMESPACE],
  };
  const csv = { ...bundle.csv, metadata: { ...bundle.csv.metadata, namespace: NAMESPACE } };
  for (const { message } of render({ csv, bundle, scope, overrides: {} }).warnings) note(message);
}
