// The checks of operators' CRDs and of their custom resources.
import { ALL_NAMESPACES, isGlobal } from '../../api/scope.ts';
import {
  describeStranded,
  findStranded,
  remainingOperators,
} from '../../apply/remove/stranded-finalizers.ts';
import { crdNamesOf } from '../../catalog/csv-properties.ts';
import { isUnconverted } from '../../check/crd/conversion.ts';
import { storageVersion, storedVersions } from '../../check/crd/versions.ts';
import { acceptedTargets } from '../../check/overlap.ts';
import type { Crd } from '../../meta/builtin.ts';
import { identityOf } from '../../meta/resource.ts';
import { objectsOf } from '../../state/stored-objects.ts';
import { countOf, listOf } from '../../text/prose.ts';
import type { Diagnosis } from '../model.ts';
import { usesAmong } from '../queries/crd-uses.ts';
import { countIn } from '../queries/custom-resources.ts';
import type { CheckContext } from './context.ts';

/** The CRDs that came with an operator, and that no operator uses now. */
export async function orphanedCrds(
  crds: Crd[],
  { access, snapshot, operators }: CheckContext,
): Promise<Diagnosis[]> {
  const uses = usesAmong(operators);
  const findings: Diagnosis[] = [];
  for (const crd of crds) {
    const { name, deletionTimestamp } = crd.metadata;
    if (
      deletionTimestamp ||
      uses.has(name) ||
      snapshot.revisions.byIndex('object', identityOf(crd)).length > 0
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
            message: `Its operator is gone, so nothing manages its ${count === undefined ? 'objects, which cannot be read' : countOf(count, 'object')}.`,
            fix: `Install the operator again. Or delete the CRD, and with it every object: ${remove}`,
          }),
    });
  }
  return findings;
}

/** Steward migrates when an upgrade drops a version. Until then, objects in that version depend on their conversion. */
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

/** Custom resources with finalizers that are outside the scope of every operator that owns their CRD. */
export async function strandedFinalizers(
  crds: Crd[],
  { access, snapshot, namespace, unseen }: CheckContext,
): Promise<Diagnosis[]> {
  const operators = remainingOperators(snapshot);
  const servedEverywhere = operators
    .filter((csv) => isGlobal(acceptedTargets(csv) ?? []))
    .flatMap((csv) => crdNamesOf(csv, 'owned'));
  const findings: Diagnosis[] = [];
  for (const crd of crds) {
    const { name } = crd.metadata;
    const resource = objectsOf(crd);
    if (servedEverywhere.includes(name) || (namespace && !resource.namespaced)) continue;
    const stranded = await findStranded(access.client, {
      resources: [resource],
      targets: [namespace ?? ALL_NAMESPACES],
      operators,
    });
    if (stranded.unreadable.length > 0)
      unseen.add(`The objects of CRD ${name} cannot be read, so their finalizers were not checked.`);
    if (stranded.count === 0) continue;
    const more = stranded.count - stranded.objects.length;
    findings.push({
      check: 'StrandedFinalizers',
      severity: 'Problem',
      subject: `Objects of CRD ${name}`,
      message: describeStranded(stranded),
      fix: [
        'Install their operator with a scope that includes them. Or skip its cleanup, by removing the finalizers:',
        ...stranded.objects.map(({ command }) => command),
        ...(more > 0 ? [`# Then run this again, for the other ${more}.`] : []),
      ].join('\n'),
    });
  }
  return findings;
}
