// A Helm chart, rendered by helm itself.
import minVersion from 'semver/ranges/min-version.js';
import validRange from 'semver/ranges/valid.js';
import type { Field } from '../../catalog/documents/field.ts';
import { messageOf } from '../../text/errors.ts';
import { truncate } from '../../text/prose.ts';
import { maintainersIn } from '../objects.ts';
import { type About, type Draft, packageNameOf, type Session } from '../packaging.ts';
import { sampled } from '../sampling.ts';
import { withHooksAsSteps } from './hooks.ts';
import { readChartFile, withSubcharts } from './pull.ts';
import { rendererOf } from './render.ts';
import { noteBlindSpots, ownApisAsked, pathsWith, templatesOf } from './templates.ts';
import { withUpgradeVariants } from './upgrade.ts';
import { withResourcesAfterTrust, withServersAfterNeeds } from './waits.ts';

export async function draftChart(path: string, session: Session): Promise<Draft> {
  const { options, note } = session;
  const described = await readChartFile(path, 'Chart.yaml');
  if (!described)
    throw new Error(`${path} has no Chart.yaml, or an empty one. Name the chart's own folder or archive.`);
  const about = aboutOf(described);
  const folder = await withSubcharts(path, session);
  const templates = await templatesOf(folder, session);
  const name = options.releaseName ?? options.package ?? packageNameOf(about.name ?? '');
  const render = await rendererOf({ name, folder, templates }, session);

  const rendering = (...flags: string[]) =>
    sampled({
      render: (namespace) => render(namespace, flags),
      release: { name, version: options.version ?? about.version },
      note,
    });
  let installed = await rendering();
  // Helm installs what is in crds/ before it renders the templates.
  const own = ownApisAsked(templates, installed);
  if (own.length > 0) {
    options.apiVersions = [...(options.apiVersions ?? []), ...own];
    installed = await rendering();
  }
  const variesByOccasion = pathsWith(templates, /\.Is(Upgrade|Install)\b/).length > 0;
  const upgraded = variesByOccasion
    ? await rendering('--is-upgrade').catch((error) => asInstalled(error, note))
    : undefined;
  const objects = withHooksAsSteps(
    upgraded ? withUpgradeVariants(installed, upgraded, note) : installed,
    session,
  );
  noteBlindSpots(templates, objects, session);
  return { about, objects: withResourcesAfterTrust(withServersAfterNeeds(objects, note), note) };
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
