// KUDO's early releases had kustomize put the instance's name before each object's, and their packages count on it.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Manifest } from '../../meta/object.ts';
import { objectsIn } from '../objects.ts';
import { run } from '../programs.ts';
import type { Instance } from './instance.ts';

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
