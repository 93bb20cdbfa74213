// KUDO's early releases had kustomize put the instance's name before each object's, and their packages count on it.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { services } from '../../meta/builtin.ts';
import { isRecord, type Manifest } from '../../meta/object.ts';
import { isKind } from '../../meta/resource.ts';
import { podTemplateOf } from '../../meta/workloads.ts';
import { textAt } from '../../meta/strings.ts';
import { objectsIn } from '../objects.ts';
import { run } from '../programs.ts';
import type { Instance } from './instance.ts';

/** The prefix outlived the first form of tasks, so a package from between shows it only by how it calls its Services. */
export function countsOnPrefix(objects: Manifest[], { name, definition: { definition } }: Instance): boolean {
  if (isRecord(definition.get('tasks').value)) return true;
  if (definition.get('operatorVersion').isPresent) return false;
  if (objects.some(({ metadata }) => metadata.name.startsWith(`${name}-`))) return false;
  const calls = objects.map((object) => [textAt(object, 'spec', 'serviceName'), podTemplateOf(object)?.spec]);
  const words = new Set(JSON.stringify(calls).split(/[^\w-]+/));
  return objects.some((object) => isKind(object, services) && words.has(`${name}-${object.metadata.name}`));
}

export async function withPrefix(
  objects: Manifest[],
  { name, namespace, session }: Instance,
): Promise<Manifest[]> {
  if (objects.length === 0) return objects;
  const folder = await session.scratch();
  // A binding's subject is renamed only with an account in the same namespace.
  const kustomization = { namePrefix: `${name}-`, namespace, resources: ['objects.json'] };
  await writeFile(
    join(folder, 'objects.json'),
    JSON.stringify({ apiVersion: 'v1', kind: 'List', items: objects }),
  );
  await writeFile(join(folder, 'kustomization.yaml'), JSON.stringify(kustomization));
  return objectsIn(`the objects of ${name}`, await run('kustomize', ['build', folder]));
}
