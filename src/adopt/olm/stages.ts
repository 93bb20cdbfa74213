// A takeover and its revert are stages of small writes. Each stage looks at the cluster to see what is left to do,
// which is all that resuming needs.
import { deletionOf, type Task } from '../../apply/remove/teardown.ts';
import type { KubeClient, ListOptions } from '../../kube/client.ts';
import { ignoring, retryOnConflict } from '../../kube/errors.ts';
import type { KubeObject } from '../../meta/object.ts';
import { describe, type Resource } from '../../meta/resource.ts';
import { inParallel } from '../../parallel.ts';

export interface Stage {
  title: string;
  /** The tasks of one stage do not depend on each other. */
  tasks: () => Promise<Task[]>;
}

export interface StageReport {
  title: string;
  actions: string[];
}

export async function describeStages(stages: Stage[]): Promise<StageReport[]> {
  const reports: StageReport[] = [];
  for (const { title, tasks } of stages)
    reports.push({ title, actions: (await tasks()).map(({ description }) => description) });
  return reports.filter(({ actions }) => actions.length > 0);
}

export async function runStages(stages: Stage[], onStage?: (title: string) => void): Promise<void> {
  for (const { title, tasks } of stages) {
    // If someone else has changed or deleted an object, the stage is worked out again.
    await retryOnConflict(async (isRetry) => {
      const due = await tasks();
      if (due.length > 0 && !isRetry) onStage?.(title);
      await inParallel(due, ({ run }) => run());
    }, 404);
  }
}

export async function removalTasks(
  client: KubeClient,
  resource: Resource<KubeObject>,
  options: ListOptions,
): Promise<Task[]> {
  const found = await existing(client, resource, { ...options, metadataOnly: true });
  return found.map((object) => deletionOf(client, resource, object));
}

/** A merge patch of the metadata, which fails if the object has changed since it was read. */
export function metadataPatchTask(
  client: KubeClient,
  resource: Resource<KubeObject>,
  object: KubeObject,
  {
    verb,
    ...changes
  }: {
    verb: string;
    labels?: object;
    annotations?: object;
    finalizers?: string[];
    ownerReferences?: object[];
  },
): Task {
  const patch = { metadata: { resourceVersion: object.metadata.resourceVersion, ...changes } };
  return {
    description: `${verb} ${describe(object)}`,
    run: () => client.patch(resource, object.metadata, patch, { metadataOnly: true }),
  };
}

/** Leaves out what is being deleted already. A kind that is not served has no objects. */
export async function existing<T extends KubeObject>(
  client: KubeClient,
  resource: Resource<T>,
  options: ListOptions = {},
): Promise<T[]> {
  const found = (await client.list(resource, options).catch(ignoring(404))) ?? [];
  return found.filter(({ metadata }) => !metadata.deletionTimestamp);
}
