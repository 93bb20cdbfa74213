// Subscription.spec.config, by OLM's merge rules. Init containers are left as they are.
import type { V1Affinity, V1EnvVar, V1PodSpec, V1VolumeMount } from '@kubernetes/client-node';
import type { SubscriptionConfig } from '../api/subscription.ts';
import { uniqueBy } from '../collections.ts';
import type { Deployment } from '../meta/builtin.ts';
import { sameJson } from '../meta/hash.ts';

export function applyConfig(deployment: Deployment, pod: V1PodSpec, config: SubscriptionConfig): void {
  const { env, envFrom, volumes, volumeMounts, tolerations, resources, nodeSelector, affinity, annotations } =
    config;
  for (const container of pod.containers) {
    if (env) container.env = mergeEnv(container.env, env);
    if (envFrom) container.envFrom = appendNew(container.envFrom, envFrom);
    if (volumeMounts) container.volumeMounts = mergeMounts(container.volumeMounts, volumeMounts);
    if (resources) container.resources = resources;
  }
  if (volumes) pod.volumes = replaceByName(pod.volumes, volumes);
  if (tolerations) pod.tolerations = appendNew(pod.tolerations, tolerations);
  if (nodeSelector) pod.nodeSelector = nodeSelector;
  if (affinity) pod.affinity = mergeAffinity(pod.affinity, affinity);
  if (annotations) {
    for (const metadata of [deployment.metadata, (deployment.spec.template.metadata ??= {})]) {
      metadata.annotations = { ...annotations, ...metadata.annotations };
    }
  }
}

/** A name that is set twice keeps its first place and takes its last value, as it would in the container. */
export function mergeEnv(original: V1EnvVar[] = [], added: V1EnvVar[]): V1EnvVar[] {
  return uniqueBy([...original, ...added], (variable) => variable.name);
}

/** Two mounts cannot share a path, so the bundle's gives way. */
function mergeMounts(original: V1VolumeMount[] | undefined, added: V1VolumeMount[]): V1VolumeMount[] {
  return replaceByName(original, added).filter(
    (mount) => added.includes(mount) || !added.some(({ mountPath }) => mountPath === mount.mountPath),
  );
}

/** Each added item takes the place of the first original with its name, or else goes last. */
export function replaceByName<T extends { name: string }>(original: T[] = [], added: T[]): T[] {
  const merged = [...original];
  for (const item of added) {
    const index = original.findIndex(({ name }, at) => name === item.name && merged[at] === original[at]);
    merged[index < 0 ? merged.length : index] = item;
  }
  return merged;
}

function appendNew<T>(original: T[] = [], added: T[]): T[] {
  return [...original, ...added.filter((item) => !original.some((present) => sameJson(present, item)))];
}

/** An absent part is kept, and an empty one is cleared. An empty whole clears them all. */
function mergeAffinity(original: V1Affinity | undefined, override: V1Affinity): V1Affinity | undefined {
  const isEmpty = (value: object | undefined) => Object.keys(value ?? {}).length === 0;
  const parts = Object.entries({ ...original, ...override }).filter(([, part]) => !isEmpty(part));
  return isEmpty(override) || parts.length === 0 ? undefined : Object.fromEntries(parts);
}
