// Helm does not wait between a chart's objects and its post hooks, so charts let the first depend on the second.
import { crds, type Crd, isWebhookConfiguration } from '../../meta/builtin.ts';
import type { Manifest } from '../../meta/object.ts';
import { isKind } from '../../meta/resource.ts';
import { recordAt, recordsAt, textAt } from '../../meta/strings.ts';
import { isJob, isServer, type PodTemplate, podTemplateOf } from '../../meta/workloads.ts';
import { isServedByOperator } from '../../render/extension/callers.ts';
import { stepsOf } from '../../render/extension/read.ts';
import { nameOf, type Session, timed } from '../packaging.ts';

/** A Secret or ConfigMap that a workload cannot start without, and that only a post-install hook could make. */
export function awaitedInput(objects: Manifest[], early: Manifest[], late: Manifest[]): string | undefined {
  const shipped = new Set([...objects, ...early].map(nameOf));
  const hooked = new Set(late.map(nameOf));
  const declared = new Set(objects.map((object) => `Secret ${textAt(object, 'spec', 'secretName')}`));
  const earlyJobs = [...objects, ...early].filter(isJob);
  const isLate = (input: string) => {
    const name = input.slice(input.indexOf(' ') + 1);
    const makers = [...earlyJobs, ...late.filter(isJob)].filter((job) => mentions(job, name));
    // A Job need not be told the name, since its image may know it.
    return makers.length > 0
      ? makers.every((job) => late.includes(job))
      : earlyJobs.length === 0 && late.some(isJob) && /cert|tls/i.test(name);
  };
  return objects
    .filter(isServer)
    .flatMap((server) => inputsOf(podTemplateOf(server)))
    .find((input) => !shipped.has(input) && !declared.has(input) && (hooked.has(input) || isLate(input)));
}

function inputsOf(template: PodTemplate | undefined): string[] {
  const containers = ['initContainers', 'containers'].flatMap((list) => recordsAt(template, 'spec', list));
  const sources = [
    ...recordsAt(template, 'spec', 'volumes').flatMap((volume) => [
      volume,
      ...recordsAt(volume, 'projected', 'sources'),
    ]),
    ...containers.flatMap((container) => [
      ...recordsAt(container, 'envFrom'),
      ...recordsAt(container, 'env').map((variable) => recordAt(variable, 'valueFrom')),
    ]),
  ];
  return sources.flatMap((source) =>
    Object.keys(source).flatMap((field) => {
      const kind = field.startsWith('secret')
        ? 'Secret'
        : field.startsWith('configMap')
          ? 'ConfigMap'
          : undefined;
      const name = textAt(source, field, 'secretName') ?? textAt(source, field, 'name');
      return kind && name && !recordAt(source, field).optional ? `${kind} ${name}` : [];
    }),
  );
}

/** Whether it is told the name. A Job that mounts an object, or reads it into a variable, does not make it. */
function mentions(job: Manifest, name: string): boolean {
  return ['initContainers', 'containers']
    .flatMap((list) => recordsAt(podTemplateOf(job), 'spec', list))
    .flatMap((container) => [
      container.command,
      container.args,
      recordsAt(container, 'env').map(({ value }) => value),
    ])
    .flat()
    .some((setting) => typeof setting === 'string' && setting.split(/[\s=/"',;]+/).includes(name));
}

/** A webhook refuses the chart's own custom resources until the Job that gives it its authority has run. */
export function withResourcesAfterTrust(objects: Manifest[], note: Session['note']): Manifest[] {
  const definitions = objects.filter((object): object is Crd => isKind(object, crds));
  const isStrict = (webhook: Record<string, unknown>) =>
    webhook.failurePolicy !== 'Ignore' && !textAt(webhook, 'clientConfig', 'caBundle');
  const patches = objects.filter(isWebhookConfiguration).flatMap((source) => {
    const job = objects.findLast(
      (other) => isJob(other) && (stepsOf(other)?.install ?? 0) > 0 && mentions(other, source.metadata.name),
    );
    const webhooks = recordsAt(source, 'webhooks').filter(isStrict);
    return job && webhooks.length > 0 ? { job, configuration: { ...source, webhooks } } : [];
  });
  return objects.map((object) => {
    const { job } =
      patches.find(({ configuration }) => isServedByOperator(object, definitions, [configuration])) ?? {};
    if (!job || stepsOf(object)) return object;
    note(
      `The chart's own ${object.kind} objects wait for ${nameOf(job)}, which sets up the webhook that sees them.`,
    );
    const { install, upgrade = 0 } = stepsOf(job) ?? {};
    return timed(object, { steps: { install, upgrade: Math.max(upgrade, 0) } });
  });
}
