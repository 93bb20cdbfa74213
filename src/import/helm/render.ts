// Runs `helm template`.
import type { Manifest } from '../../meta/object.ts';
import { messageOf } from '../../text/errors.ts';
import { objectsIn } from '../objects.ts';
import type { ImportOptions, Session } from '../packaging.ts';
import { run } from '../programs.ts';
import { CRD_HOOK, withHookedCrds, withKnownHooks } from './crd-hooks.ts';
import { pathsWith, servedApis, type Templates } from './templates.ts';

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
