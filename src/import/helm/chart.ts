// A Helm chart, rendered by helm itself.
import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import minVersion from 'semver/ranges/min-version.js';
import validRange from 'semver/ranges/valid.js';
import type { Field } from '../../catalog/documents/field.ts';
import { crds } from '../../meta/builtin.ts';
import type { Manifest } from '../../meta/object.ts';
import { isKind } from '../../meta/resource.ts';
import { messageOf } from '../../text/errors.ts';
import { listOf, truncate } from '../../text/prose.ts';
import { maintainersIn, objectsIn } from '../objects.ts';
import type { About, Draft, ImportOptions, Session } from '../packaging.ts';
import { run } from '../programs.ts';
import { sampled } from '../sampling.ts';
import { withHooksAsSteps } from './hooks.ts';
import { readChartFile, withSubcharts } from './pull.ts';
import { withUpgradeVariants } from './upgrade.ts';

/** Without a cluster helm knows groups and versions, but charts also ask for these by kind. */
const USUAL_KINDS = [
  'apps/v1/Deployment',
  'autoscaling/v2/HorizontalPodAutoscaler',
  'batch/v1/CronJob',
  'networking.k8s.io/v1/Ingress',
  'networking.k8s.io/v1/IngressClass',
  'policy/v1/PodDisruptionBudget',
  'scheduling.k8s.io/v1/PriorityClass',
];

export async function draftChart(path: string, session: Session): Promise<Draft> {
  const { options, note } = session;
  const described = await readChartFile(path, 'Chart.yaml');
  if (!described) throw new Error(`${path} has no Chart.yaml. Name the chart's own folder or archive.`);
  const about = aboutOf(described);
  const folder = await withSubcharts(path, session);
  const templates = await templatesOf(folder);
  const name = options.releaseName ?? options.package ?? about.name?.toLowerCase().replaceAll('_', '-') ?? '';

  const rendering = (...flags: string[]) =>
    sampled({
      render: async (namespace) => {
        const args = [
          'template',
          `--namespace=${namespace}`,
          ...flags,
          ...flagsOf(options),
          '--',
          name,
          folder,
        ];
        return objectsIn(`helm template ${name}`, await run('helm', args), () =>
          note('The chart renders something that is not a Kubernetes object. That is left out.'),
        );
      },
      release: { name, version: options.version ?? about.version },
      note,
    });
  const installed = await rendering();
  const variesByOccasion = [...templates].some(
    ([file, text]) => file.endsWith('.tgz') || /\.Is(Upgrade|Install)\b/.test(text),
  );
  const upgraded = variesByOccasion
    ? await rendering('--is-upgrade').catch((error) => asInstalled(error, note))
    : undefined;
  const objects = withHooksAsSteps(
    upgraded ? withUpgradeVariants(installed, upgraded, note) : installed,
    session,
  );
  noteBlindSpots(templates, objects, note);
  return { about, objects };
}

function flagsOf({
  values = [],
  set = [],
  setString = [],
  parameter = [],
  kubeVersion,
  apiVersions = [],
}: ImportOptions): string[] {
  return [
    '--include-crds',
    `--kube-version=${kubeVersion}`,
    ...[...USUAL_KINDS, ...apiVersions].map((api) => `--api-versions=${api}`),
    ...values.map((file) => `--values=${file}`),
    ...[...set, ...parameter].map((setting) => `--set=${setting}`),
    ...setString.map((setting) => `--set-string=${setting}`),
  ];
}

/** Some charts refuse an upgrade unless they can look up the passwords that the install generated. */
function asInstalled(error: unknown, note: Session['note']): undefined {
  const cause = truncate(messageOf(error).replace(/\s+/g, ' '), 200);
  note(
    `The chart cannot be rendered as an upgrade without a cluster, so upgrades apply what an install does. ${cause}`,
  );
  return undefined;
}

function aboutOf(chart: Field): About {
  const range = validRange(chart.get('kubeVersion').text()?.replaceAll(',', ' '), { loose: true });
  const lowest = range ? minVersion(range) : undefined;
  const keywords = chart
    .get('keywords')
    .items()
    .flatMap((keyword) => keyword.text() ?? []);
  return {
    name: chart.get('name').requiredText(),
    version: chart.get('version').text(),
    appVersion: chart.get('appVersion').text(),
    description: chart.get('description').text(),
    url: chart.get('home').text(),
    keywords: keywords.length > 0 ? keywords : undefined,
    maintainers: maintainersIn(chart),
    minKubeVersion: lowest?.major ? `${lowest.major}.${lowest.minor}.${lowest.patch}` : undefined,
  };
}

/** The text of each template, by its path. A packed subchart is listed with none. */
async function templatesOf(folder: string): Promise<Map<string, string>> {
  const paths = (await readdir(folder, { recursive: true })).sort();
  const templates = new Map(paths.filter((path) => path.endsWith('.tgz')).map((path) => [path, '']));
  for (const path of paths.filter((found) => /(^|\/)templates\/.*\.(ya?ml|tpl)$/.test(found))) {
    templates.set(path, await readFile(join(folder, path), 'utf8'));
  }
  return templates;
}

function noteBlindSpots(templates: Map<string, string>, objects: Manifest[], note: Session['note']): void {
  const having = (pattern: RegExp) =>
    [...templates].filter(([, text]) => pattern.test(text)).map(([path]) => path);
  const lookups = having(/[({\s]lookup\s+["$.(]/);
  if (lookups.length > 0)
    note(
      `The chart looks objects up in the cluster, in ${listOf(lookups, { limit: 3 })}. It was rendered as if there were none.`,
    );
  const definitions = having(/^kind: ["']?CustomResourceDefinition/m);
  if (definitions.length > 0 && !objects.some((object) => isKind(object, crds))) {
    note(
      `With these values the chart renders none of its CRDs, such as ${definitions[0]}. Switch them on with --set, unless they come from elsewhere.`,
    );
  }
}
