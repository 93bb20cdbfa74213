// KUDO's early releases had kustomize put the instance's name before each object's, and into a label.
// Their packages count on both.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { services } from '../../meta/builtin.ts';
import { isRecord, type Manifest } from '../../meta/object.ts';
import { isKind } from '../../meta/resource.ts';
import { textAt } from '../../meta/strings.ts';
import { podTemplateOf } from '../../meta/workloads.ts';
import { objectsIn } from '../objects.ts';
import { run } from '../programs.ts';
import type { Instance } from './instance.ts';

/**
 * KUDO kept the prefix for a while after it changed the format of tasks. In a package from that time, the only sign
 * of the prefix is how the package names its Services.
 */
export function countsOnPrefix(objects: Manifest[], { name, definition: { definition } }: Instance): boolean {
  if (isRecord(definition.get('tasks').value)) return true;
  if (definition.get('operatorVersion').isPresent) return false;
  if (objects.some(({ metadata }) => metadata.name.startsWith(`${name}-`))) return false;
  const calls = objects.map((object) => [textAt(object, 'spec', 'serviceName'), podTemplateOf(object)?.spec]);
  const words = new Set(JSON.stringify(calls).split(/[^\w-]+/));
  return objects.some((object) => isKind(object, services) && words.has(`${name}-${object.metadata.name}`));
}

export async function withPrefix(objects: Manifest[], instance: Instance): Promise<Manifest[]> {
  const { name, namespace, session } = instance;
  if (objects.length === 0) return objects;
  session.note(
    `Each object's name gets "${name}-" before it, as in the KUDO that the package was written for.`,
  );
  const folder = await session.scratch();
  // A binding's subject is renamed only with a ServiceAccount in the same namespace.
  const kustomization = { namePrefix: `${name}-`, namespace, resources: ['objects.json'] };
  await writeFile(
    join(folder, 'objects.json'),
    JSON.stringify({
      apiVersion: 'v1',
      kind: 'List',
      items: objects.map((object) => withEarlyLabels(object, instance)),
    }),
  );
  await writeFile(join(folder, 'kustomization.yaml'), JSON.stringify(kustomization));
  return objectsIn(`the objects of ${name}`, await run('kustomize', ['build', folder]));
}

/** KUDO's `version` label is left out: it is of no use in a selector that must outlive an upgrade. */
function withEarlyLabels(source: Manifest, { name, definition }: Instance): Manifest {
  const object = structuredClone(source);
  const template = podTemplateOf(object);
  const labels = { app: definition.about.name, instance: name };
  if (template)
    template.metadata = { ...template.metadata, labels: { ...labels, ...template.metadata?.labels } };
  return object;
}
