import { ALL_NAMESPACES, isGlobal } from '../../api/scope.ts';
import {
  describeStranded,
  findStranded,
  remainingOperators,
} from '../../apply/remove/stranded-finalizers.ts';
import { describedApis } from '../../catalog/csv-properties.ts';
import { acceptedTargets } from '../../check/overlap.ts';
import type { Crd } from '../../meta/builtin.ts';
import { objectsOf } from '../../state/custom-resources.ts';
import type { Diagnosis } from '../model.ts';
import type { CheckContext } from './context.ts';

/** Custom resources with finalizers that are outside the scope of every operator that owns their CRD. */
export async function strandedFinalizers(
  crds: Crd[],
  { access, snapshot, namespace, unseen }: CheckContext,
): Promise<Diagnosis[]> {
  const operators = remainingOperators(snapshot);
  const servedEverywhere = operators
    .filter((csv) => isGlobal(acceptedTargets(csv) ?? []))
    .flatMap((csv) => describedApis(csv, 'owned').map(({ crd }) => crd));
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
