// Fixes the CRDs whose conversion Steward turned off while leaving all their versions served, as 0.1.0 did.
import type { Context } from '../actions/context.ts';
import { withoutConversion } from '../apply/crd/conversion.ts';
import { convertsByWebhook } from '../check/crd/versions.ts';
import type { WorkQueue } from '../kube/queue.ts';
import { type Crd, crds, servedVersions } from '../meta/builtin.ts';
import { isKind } from '../meta/resource.ts';
import { valueAt } from '../meta/strings.ts';
import { FIELD_MANAGER } from '../state/other-writers.ts';
import { ownersOf } from '../state/owner-metadata.ts';
import { createController } from './controller.ts';

export function unconvertedCrdController(context: Context): WorkQueue {
  const { cluster, log } = context;
  async function reconcile(name: string): Promise<void> {
    const cached = cluster.objects.get(crds, { name });
    const crd = cached && mayBeUnsafe(cached) ? await cluster.client.get(crds, { name }) : undefined;
    if (!crd || !mayBeUnsafe(crd) || !wasTurnedOffBySteward(crd)) return;
    const { spec, annotations } = withoutConversion(crd, { isInUse: false });
    const metadata = { resourceVersion: crd.metadata.resourceVersion, annotations };
    await cluster.client.patch(crds, { name }, { metadata, spec });
    log.info({ crd: name }, 'serving only the storage version of a CRD whose conversion webhook is gone');
  }

  const queue = createController(context, { name: 'unconverted-crd', concurrency: 1, reconcile });
  cluster.objects.onChange((object) => {
    if (isKind(object, crds) && mayBeUnsafe(object)) queue.add(object.metadata.name);
  });
  return queue;
}

function mayBeUnsafe(crd: Crd): boolean {
  return ownersOf(crd).length === 0 && !convertsByWebhook(crd) && servedVersions(crd).length > 1;
}

/**
 * A bundle's CRD is applied, so a patch of Steward's owns the strategy only after the end of conversion.
 * An admin who has served a version again since then owns the versions, and is not overruled.
 */
function wasTurnedOffBySteward({ metadata: { managedFields = [] } }: Crd): boolean {
  const own = managedFields.filter(({ manager }) => manager === FIELD_MANAGER);
  const appliedAt = own.find(({ operation }) => operation === 'Apply')?.time ?? '';
  const isEdited = managedFields.some(
    ({ manager, fieldsV1 }) =>
      !manager?.startsWith(FIELD_MANAGER) && valueAt(fieldsV1, 'f:spec', 'f:versions'),
  );
  return (
    !isEdited &&
    own.some(
      ({ operation, time = '', fieldsV1 }) =>
        operation === 'Update' &&
        time >= appliedAt &&
        valueAt(fieldsV1, 'f:spec', 'f:conversion', 'f:strategy'),
    )
  );
}
