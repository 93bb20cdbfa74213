import { isUnconverted } from '../../check/crd/conversion.ts';
import { storageVersion, storedVersions } from '../../check/crd/versions.ts';
import type { Crd } from '../../meta/builtin.ts';
import { identityOf } from '../../meta/resource.ts';
import { objectsOf } from '../../state/custom-resources.ts';
import { inventoryOf } from '../../state/inventory.ts';
import { activeRevisions } from '../../state/revisions.ts';
import { countOf, listOf } from '../../text/prose.ts';
import type { Diagnosis } from '../model.ts';
import { usesAmong } from '../queries/crd-uses.ts';
import { countIn } from '../queries/custom-resources.ts';
import type { CheckContext } from './context.ts';

/** Those that came with an operator, and that no operator has now. */
export async function orphanedCrds(
  crds: Crd[],
  { access, snapshot, operators }: CheckContext,
): Promise<Diagnosis[]> {
  const uses = usesAmong(operators);
  const inventories = activeRevisions(snapshot).map(inventoryOf);
  const findings: Diagnosis[] = [];
  for (const crd of crds) {
    const { name, deletionTimestamp } = crd.metadata;
    if (
      deletionTimestamp ||
      uses.has(name) ||
      inventories.some(({ entries }) => entries.has(identityOf(crd)))
    )
      continue;
    const count = await countIn(access, objectsOf(crd));
    const remove = `kubectl delete crd ${name}`;
    findings.push({
      check: 'OrphanedCRD',
      subject: `CRD ${name}`,
      ...(count === 0
        ? { severity: 'Note', message: 'Its operator is gone, and it has no objects.', fix: remove }
        : {
            severity: 'Problem',
            message: `Its operator is gone, so nothing looks after its ${count === undefined ? 'objects, which cannot be read' : countOf(count, 'object')}.`,
            fix: `Install the operator again. Or delete the CRD, and with it every object: ${remove}`,
          }),
    });
  }
  return findings;
}

/** Steward migrates when an upgrade drops a version. Until then, objects in it depend on their conversion. */
export function oldStoredVersions(crds: Crd[]): Diagnosis[] {
  return crds.flatMap((crd) => {
    const { name } = crd.metadata;
    const storage = storageVersion(crd);
    const old = storedVersions(crd).filter((version) => version !== storage);
    // With conversion off, storing the objects again would not convert them. The next install sorts that out.
    if (old.length === 0 || isUnconverted(crd)) return [];
    return {
      check: 'StoredVersions',
      severity: 'Note',
      subject: `CRD ${name}`,
      message: `Objects may still be stored as ${listOf(old)}, though new ones are stored as ${storage}.`,
      fix:
        'Steward migrates them when an upgrade drops a version. To do it now, store each again and then trim the list:\n' +
        `kubectl get ${name} -A -o json | kubectl replace -f - &&\n` +
        `kubectl patch crd ${name} --subresource status --type merge -p '{"status":{"storedVersions":["${storage}"]}}'`,
    };
  });
}
