// Helm 2 installed CRDs with a hook that later releases pass over in silence.
import { cp, readdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { crds } from '../../meta/builtin.ts';
import type { Manifest } from '../../meta/object.ts';
import { isKind } from '../../meta/resource.ts';
import { unpack } from '../archive.ts';
import { readInput } from '../objects.ts';
import type { Session } from '../packaging.ts';
import { isPackedSubchart } from './templates.ts';

export const CRD_HOOK = /(helm\.sh\/hook["']? *: *["']?[\w, -]*)crd-install\b/;

/** A copy of the chart in which those CRDs are rendered. */
export async function withKnownHooks(folder: string, session: Session): Promise<string> {
  const copy = await session.scratch();
  await cp(folder, copy, { recursive: true, dereference: true });
  await rewrite(copy, session, 0);
  return copy;
}

async function rewrite(folder: string, session: Session, depth: number): Promise<void> {
  for (const path of await readdir(folder, { recursive: true })) {
    const file = join(folder, path);
    if (isPackedSubchart(path, depth)) {
      const subchart = await unpack(path, await readInput(file), await session.scratch());
      await rewrite(subchart, session, depth + 1);
      await rename(subchart, file.replace(/\.tgz$/, ''));
      await rm(file);
    } else if (/(^|\/)templates\/.*\.(ya?ml|tpl)$/.test(path)) {
      const text = await readFile(file, 'utf8');
      if (!CRD_HOOK.test(text)) continue;
      // It may be read-only.
      await rm(file);
      await writeFile(file, text.replace(new RegExp(CRD_HOOK, 'g'), '$1pre-install'));
    }
  }
}

/** A chart that was written for both has them in crds/ too, and that is what it is installed with today. */
export function withHookedCrds(objects: Manifest[], hooked: Manifest[]): Manifest[] {
  const known = new Set(
    objects.filter((object) => isKind(object, crds)).map(({ metadata }) => metadata.name),
  );
  return [...objects, ...hooked.filter((object) => isKind(object, crds) && !known.has(object.metadata.name))];
}
