// Runs `helm template`.
import { cp, readdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { crds } from '../../meta/builtin.ts';
import type { Manifest } from '../../meta/object.ts';
import { isKind } from '../../meta/resource.ts';
import { messageOf } from '../../text/prose.ts';
import { unpack } from '../archive.ts';
import { objectsIn, readInput } from '../objects.ts';
import type { ImportOptions, Session } from '../packaging.ts';
import { run } from '../programs.ts';
import { isPackedSubchart, pathsWith, servedApis, type Templates } from './templates.ts';

/** Helm 2 installed CRDs with this hook, which later releases silently ignore. */
const CRD_HOOK = /(helm\.sh\/hook["']? *: *["']?[\w, -]*)crd-install\b/;

type Renderer = (namespace: string, flags: string[]) => Promise<Manifest[]>;

export async function rendererOf(
  { name, folder, templates }: { name: string; folder: string; templates: Templates },
  session: Session,
): Promise<Renderer> {
  const { options, note } = session;
  const hooked = pathsWith(templates, CRD_HOOK).length > 0 && (await withKnownHooks(folder, session));
  const template = async (chart: string, namespace: string, flags: string[]) => {
    const args = [
      'template',
      `--namespace=${namespace}`,
      ...flags,
      ...flagsOf(options),
      ...servedApis(templates, session).map((api) => `--api-versions=${api}`),
      '--',
      name,
      chart,
    ];
    return objectsIn(`helm template ${name}`, await run('helm', args), () =>
      note('The chart renders something that is not a Kubernetes object. That is left out.'),
    );
  };
  const render: Renderer = async (namespace, flags) => {
    const objects = await template(folder, namespace, flags);
    return hooked ? withHookedCrds(objects, await template(hooked, namespace, flags)) : objects;
  };
  // A chart may refuse every namespace but its own.
  return (namespace, flags) =>
    render(namespace, flags).catch(async (cause: unknown) => {
      if (!options.sourceNamespace) throw withNamespaceHint(cause);
      const objects = await render(options.sourceNamespace, flags);
      note(`The chart refuses other namespaces than ${options.sourceNamespace}. Install it there.`);
      return objects;
    });
}

function withNamespaceHint(cause: unknown): unknown {
  if (!/execution error at .*\bnamespace\b/is.test(messageOf(cause))) return cause;
  const hint = 'If the chart is meant for one namespace, name it with --source-namespace.';
  return new Error(`${messageOf(cause)}\n${hint}`, { cause });
}

function flagsOf({
  values = [],
  set = [],
  setString = [],
  parameter = [],
  kubeVersion,
}: ImportOptions): string[] {
  return [
    '--include-crds',
    `--kube-version=${kubeVersion}`,
    ...values.map((file) => `--values=${file}`),
    ...[...set, ...parameter].map((setting) => `--set=${setting}`),
    ...setString.map((setting) => `--set-string=${setting}`),
  ];
}

/** A copy of the chart in which the CRDs of `crd-install` hooks are rendered. */
async function withKnownHooks(folder: string, session: Session): Promise<string> {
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
      // The file is removed first, because it may be read-only.
      await rm(file);
      await writeFile(file, text.replace(new RegExp(CRD_HOOK, 'g'), '$1pre-install'));
    }
  }
}

/** A chart for both Helm 2 and Helm 3 has its CRDs in crds/ too. Those win, since Helm 3 installs them. */
function withHookedCrds(objects: Manifest[], hooked: Manifest[]): Manifest[] {
  const known = new Set(
    objects.filter((object) => isKind(object, crds)).map(({ metadata }) => metadata.name),
  );
  return [...objects, ...hooked.filter((object) => isKind(object, crds) && !known.has(object.metadata.name))];
}
