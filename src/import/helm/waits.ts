// Helm does not wait between a chart's objects and its post hooks, so charts let the first depend on the second.
import { HOOK_EVENTS, type HookEvent } from '../../api/bundle-extension.ts';
import { type Crd, crds, isWebhookConfiguration } from '../../meta/builtin.ts';
import type { Manifest } from '../../meta/object.ts';
import { isKind } from '../../meta/resource.ts';
import { recordsAt, textAt } from '../../meta/strings.ts';
import { isJob, isLongRunning, podTemplateOf } from '../../meta/workloads.ts';
import { isServedByOperator } from '../../render/extension/callers.ts';
import { stepsOf } from '../../render/extension/read.ts';
import { inputsOf, mentions, needsOf } from '../needs.ts';
import { nameOf, type Note, timed } from '../packaging.ts';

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
    .filter(isLongRunning)
    .flatMap((server) => inputsOf(podTemplateOf(server)))
    .find((input) => !shipped.has(input) && !declared.has(input) && (hooked.has(input) || isLate(input)));
}

/**
 * Helm does not wait for a long-running workload that is a hook, but a step does. So such a workload comes before
 * the chart's objects only if a Job may call it, and never before what it needs to start.
 */
export function withServersAfterNeeds(objects: Manifest[], note: Note): Manifest[] {
  const stepAt = (object: Manifest, event: HookEvent) => (stepsOf(object) ?? { [event]: 0 })[event];
  const earliest = (server: Manifest, event: HookEvent, step: number) => {
    const isCalled = objects.filter(isJob).some((job) => {
      const at = stepAt(job, event) ?? 0;
      return step <= at && at < 0;
    });
    // In an upgrade or a rollback, what the workload needs still exists from the install.
    const needs = event === 'install' ? needsOf(server) : [];
    const needed = objects.filter((other) => needs.includes(nameOf(other)));
    return Math.max(step, isCalled ? step : 0, ...needed.flatMap((other) => stepAt(other, event) ?? []));
  };
  return objects.map((object) => {
    const steps = isLongRunning(object) ? stepsOf(object) : undefined;
    const delays = HOOK_EVENTS.flatMap((event) => {
      const step = steps?.[event];
      const later = step === undefined ? step : earliest(object, event, step);
      return later === step ? [] : [[event, later] as const];
    });
    if (delays.length === 0) return object;
    note(`${nameOf(object)} comes later than its hook says, since Steward waits for it and Helm does not.`);
    return timed(object, { steps: Object.fromEntries(delays) });
  });
}

/** A webhook refuses the chart's own custom resources until the Job that injects its CA has run. */
export function withResourcesAfterTrust(objects: Manifest[], note: Note): Manifest[] {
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
