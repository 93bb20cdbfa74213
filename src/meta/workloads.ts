// The kinds that run pods.
import type { V1PodSpec, V1PodTemplateSpec } from '@kubernetes/client-node';
import { namespaced, type ObjectCondition } from './builtin.ts';
import { isRecord, type KubeObject, type Manifest } from './object.ts';
import { groupKindOf } from './resource.ts';
import type { LabelSelector } from './selector.ts';
import { asText, recordsAt, valueAt } from './strings.ts';

export interface StatefulSet extends Manifest {
  spec: {
    replicas?: number;
    selector?: LabelSelector;
    updateStrategy?: { type?: string; rollingUpdate?: { partition?: number } };
  };
  status?: {
    observedGeneration?: number;
    readyReplicas?: number;
    updatedReplicas?: number;
    currentRevision?: string;
    updateRevision?: string;
  };
}

export interface DaemonSet extends Manifest {
  spec: { selector?: LabelSelector; updateStrategy?: { type?: string } };
  status?: {
    observedGeneration?: number;
    desiredNumberScheduled?: number;
    updatedNumberScheduled?: number;
    numberAvailable?: number;
  };
}

export interface Job extends Manifest {
  spec: { selector?: LabelSelector; completions?: number; suspend?: boolean };
  status?: { conditions?: ObjectCondition[]; startTime?: string };
}

export const statefulSets = namespaced<StatefulSet>('apps/v1', 'StatefulSet');
export const daemonSets = namespaced<DaemonSet>('apps/v1', 'DaemonSet');
export const replicaSets = namespaced('apps/v1', 'ReplicaSet');
export const jobs = namespaced<Job>('batch/v1', 'Job');

const SERVERS = ['Deployment.apps', 'StatefulSet.apps', 'DaemonSet.apps'];

/** Whether its pods are meant to go on running. */
export function isLongRunning(object: KubeObject): boolean {
  return SERVERS.includes(groupKindOf(object));
}

export function isJob(object: KubeObject): boolean {
  return groupKindOf(object) === groupKindOf(jobs);
}

export type PodTemplate = V1PodTemplateSpec & { spec: V1PodSpec };

/** The template itself, not a copy. */
export function podTemplateOf(object: Manifest): PodTemplate | undefined {
  const isScheduled = groupKindOf(object) === 'CronJob.batch';
  if (!isScheduled && !isLongRunning(object) && !isJob(object)) return undefined;
  const template = valueAt(object, ...(isScheduled ? ['spec', 'jobTemplate'] : []), 'spec', 'template');
  const containers = valueAt(template, 'spec', 'containers');
  return Array.isArray(containers) && containers.every(isRecord) ? (template as PodTemplate) : undefined;
}

export function containersOf(template: PodTemplate | undefined): Record<string, unknown>[] {
  return ['initContainers', 'containers'].flatMap((list) => recordsAt(template, 'spec', list));
}

export function imagesOf(objects: Manifest[]): string[] {
  const containers = objects.flatMap((object) => containersOf(podTemplateOf(object)));
  return [...new Set(containers.flatMap(({ image }) => (typeof image === 'string' ? image : [])))].sort();
}

/** The Secrets that a pod mounts, and where. */
export function mountedSecrets({ spec }: PodTemplate): { name: string; optional: boolean; path: string }[] {
  const mounts = spec.containers.flatMap((container) => recordsAt(container, 'volumeMounts'));
  return recordsAt(spec, 'volumes').flatMap((volume) => {
    const path = asText(mounts.find(({ name }) => name === volume.name)?.mountPath);
    return [volume, ...recordsAt(volume, 'projected', 'sources')]
      .map(({ secret }) => secret)
      .filter(isRecord)
      .map(({ secretName, name, optional }) => ({
        name: asText(secretName ?? name),
        optional: !!optional,
        path,
      }));
  });
}
