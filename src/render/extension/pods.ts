// What the pods of an extended bundle get from their install.
import { CERTIFICATE_PART } from '../../api/bundle-extension.ts';
import { CA_HASH_ANNOTATION, TARGETS_ANNOTATION } from '../../api/labels.ts';
import { type Deployment, secrets } from '../../meta/builtin.ts';
import { hashOf } from '../../meta/hash.ts';
import type { Manifest, StringMap } from '../../meta/object.ts';
import { isKind } from '../../meta/resource.ts';
import { recordAt } from '../../meta/strings.ts';
import { isJob, mountedSecrets, type PodTemplate, podTemplateOf } from '../../meta/workloads.ts';
import { applyConfig } from '../config.ts';
import { scopeAnnotations } from '../csv.ts';
import type { Installation } from '../installation.ts';
import { certificateIn, filled } from './placeholders.ts';
import { localized } from './read.ts';

const RUN_ANNOTATION = 'operator-steward.io/run';

/** A Deployment of the CSV, which is otherwise rendered like any other. */
export function withPlaceholdersFilled(deployment: Manifest, installation: Installation): Manifest {
  const result = filled(deployment, installation);
  followCertificates(result, installation);
  return result;
}

/** Changes a workload that is shipped as a manifest. */
export function configure(
  workload: Manifest,
  installation: Installation,
  { repeat }: { repeat: boolean },
): void {
  const template = podTemplateOf(workload);
  if (!template) return;
  const { overrides, scope, run } = installation;
  // Pods that do not ask for the scope are not restarted for it.
  if (JSON.stringify(template.spec).includes(TARGETS_ANNOTATION)) annotate(template, scopeAnnotations(scope));
  if (overrides.config)
    applyConfig({ ...workload, spec: { template } } as Deployment, template.spec, overrides.config);

  const spec = recordAt(workload, 'spec');
  if (spec.persistentVolumeClaimRetentionPolicy) {
    // A change to an immutable field replaces the StatefulSet, which must not take its claims along.
    spec.persistentVolumeClaimRetentionPolicy = {
      ...recordAt(spec, 'persistentVolumeClaimRetentionPolicy'),
      whenDeleted: 'Retain',
    };
  }
  if (!isJob(workload)) return;
  // A Job that removed itself could be gone before its end was seen.
  delete spec.ttlSecondsAfterFinished;
  // A Job's template cannot change, so this has the Job of an earlier run replaced.
  if (repeat && run) annotate(template, { [RUN_ANNOTATION]: run });
}

/** Changes a workload, so that it restarts when a certificate that it mounts is renewed. */
export function followCertificates(workload: Manifest, installation: Installation): void {
  const template = isJob(workload) ? undefined : podTemplateOf(workload);
  if (!template) return;
  const mounted = mountedSecrets(template).map(({ name }) => name);
  const shipped = (installation.bundle?.extended ?? []).filter((object) => isKind(object, secrets));
  const cas = localized(shipped, installation.scope.namespace)
    .filter(({ metadata }) => mounted.includes(metadata.name))
    .flatMap((secret) => [...JSON.stringify(secret).matchAll(CERTIFICATE_PART)])
    .flatMap(([, , home = '']) => certificateIn(home, installation)?.authority ?? []);
  if (cas.length > 0) annotate(template, { [CA_HASH_ANNOTATION]: hashOf([...new Set(cas)].sort()) });
}

function annotate(template: PodTemplate, annotations: StringMap): void {
  template.metadata = {
    ...template.metadata,
    annotations: { ...template.metadata?.annotations, ...annotations },
  };
}
