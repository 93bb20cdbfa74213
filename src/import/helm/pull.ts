// Has helm fetch a chart and its subcharts, with the user's own repositories and credentials.
import { existsSync } from 'node:fs';
import { cp, readdir, rm, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import type { Field } from '../../catalog/documents/field.ts';
import { recordAt } from '../../meta/strings.ts';
import { findOnPath } from '../../sandbox/programs.ts';
import { messageOf } from '../../text/prose.ts';
import { toYaml } from '../../text/yaml.ts';
import { readInput, settingsIn } from '../objects.ts';
import type { ImportOptions, Session } from '../packaging.ts';
import { run } from '../programs.ts';

const LOCAL_REGISTRY = /^oci:\/\/(localhost|127(\.\d+){3}|\[::1\])[:/]/;

/** Whether the source is REPOSITORY/CHART, of a repository that the user has added to helm. */
export async function isInKnownRepository(source: string): Promise<boolean> {
  const repository = /^(\w[\w.-]*)\/[\w.-]+$/.exec(source)?.[1];
  if (!repository || !findOnPath('helm')) return false;
  const listed = await run('helm', ['repo', 'list', '--output=json']).catch(() => '');
  return listed.toString().includes(`"name":"${repository}"`);
}

/** Returns the path of the chart's archive. */
export async function pullChart(name: string, { options, scratch }: Session): Promise<string> {
  const { repo, sourceVersion, version } = options;
  const isRegistry = repo?.startsWith('oci://');
  const reference = isRegistry ? `${repo?.replace(/\/$/, '')}/${name}` : name;
  const isPinned = /[:@][^/]*$/.test(reference);
  const wanted = sourceVersion ?? (isPinned ? undefined : version);
  const folder = await scratch();
  const flags = [
    `--destination=${folder}`,
    ...(repo && !isRegistry ? [`--repo=${repo}`] : []),
    ...(wanted ? [`--version=${wanted}`] : []),
    ...transportFlags(options),
  ];
  await run('helm', ['pull', ...flags, '--', reference]).catch((error: unknown) => {
    // As with Docker, a registry on this machine need not have TLS.
    if (!LOCAL_REGISTRY.test(reference) || !messageOf(error).includes('HTTP response to HTTPS client'))
      throw error;
    return run('helm', ['pull', ...flags, '--plain-http', '--', reference]);
  });
  return join(folder, (await readdir(folder))[0] ?? '');
}

function transportFlags({ plainHttp, caFile }: ImportOptions): string[] {
  return [...(plainHttp ? ['--plain-http'] : []), ...(caFile ? [`--ca-file=${caFile}`] : [])];
}

export async function readChartFile(folder: string, name: string): Promise<Field | undefined> {
  const file = join(folder, name);
  return existsSync(file) ? settingsIn(file, await readInput(file)) : undefined;
}

/** The chart's folder if it has all its subcharts, or else a copy that does. The user's folder is never written. */
export async function withSubcharts(folder: string, session: Session, depth = 0): Promise<string> {
  const [listing, lock] = existsSync(join(folder, 'requirements.yaml'))
    ? ['requirements.yaml', 'requirements.lock']
    : ['Chart.yaml', 'Chart.lock'];
  const chart = await readChartFile(folder, listing);
  const wanted = chart?.list('dependencies') ?? [];
  const present = existsSync(join(folder, 'charts')) ? await readdir(join(folder, 'charts')) : [];
  const isMissing = (dependency: Field) => {
    const name = dependency.get('name').requiredText();
    return !present.some(
      (entry) =>
        entry === name || (entry.startsWith(name) && /^-v?\d.*\.tgz$/.test(entry.slice(name.length))),
    );
  };
  if (!wanted.some((dependency) => dependency.get('repository').text() && isMissing(dependency)))
    return folder;
  if (depth > 8) throw new Error(`The subcharts of ${folder} lead back to it. Break the cycle.`);

  const locked = (await readChartFile(folder, lock))?.list('dependencies') ?? [];
  const dependencies = [];
  for (const [at, dependency] of wanted.entries()) {
    const written = dependency.get('repository').text();
    const local =
      written?.startsWith('file://') &&
      (await withSubcharts(resolve(folder, written.slice(7)), session, depth + 1));
    const pinned =
      locked[at]?.get('name').text() === dependency.get('name').text() && !local ? locked[at] : undefined;
    const version = (pinned ?? dependency).get('version').text();
    dependencies.push({
      ...recordAt(dependency.value),
      version,
      repository: local ? `file://${local}` : written,
    });
  }
  const copy = await session.scratch();
  await cp(folder, copy, { recursive: true, dereference: true });
  await rm(join(copy, lock), { force: true });
  const versions = { version: chart?.get('version').text(), appVersion: chart?.get('appVersion').text() };
  await writeFile(join(copy, listing), toYaml({ ...recordAt(chart?.value), ...versions, dependencies }));
  await run('helm', ['dependency', 'update', ...transportFlags(session.options), copy]);
  return copy;
}
