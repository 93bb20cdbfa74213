// The install modes of a bundle that was imported earlier may allow a scope that leaves most namespaces unvalidated.
import { Blocker } from '../api/blocker.ts';
import type { Installation } from '../render/installation.ts';
import { narrowedWebhooks } from '../render/irregularities.ts';
import { render } from '../render/render.ts';

/** Only a first install is refused. An operator that already runs in such a scope has a warning. */
export function checkWebhookScope(installation: Installation): void {
  if (!installation.bundle?.extended || installation.csv.spec.replaces) return;
  const message = narrowedWebhooks(render(installation).objects, installation);
  if (message) throw new Blocker('UnsupportedOperatorGroup', message);
}
