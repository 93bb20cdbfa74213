// Tiny catalogs and namespaces. The bundle "a1" is version 1.0.0 of package a, and "a1.5" is 1.5.0.
import { Catalog } from '../../src/catalog/catalog.ts';
import { explain, explainBlocked } from '../../src/resolve/explain.ts';
import { resolve } from '../../src/resolve/resolve.ts';

export const gvk = (kind) => ({ group: 'x.io', version: 'v1', kind });
export const provides = (kind) => ({ type: 'olm.gvk', value: gvk(kind) });
export const needsApi = (kind) => ({ type: 'olm.gvk.required', value: gvk(kind) });
export const range = (packageName, versionRange = '>=0.0.0') => ({ packageName, versionRange });
export const needs = (name, versions?) => ({ type: 'olm.package.required', value: range(name, versions) });
export const constraint = (value) => ({ type: 'olm.constraint', value });
export const cel = (rule, failureMessage?) => constraint({ failureMessage, cel: { rule } });
export const deprecated = { type: 'olm.deprecated', value: {} };

function identify(name) {
  const [, packageName, digits] = /^(\D+)(.*)$/.exec(name)!;
  const version = [...digits.split('.'), '0', '0'].slice(0, 3).join('.');
  return { packageName, version };
}

/**
 * Each bundle is a list of properties, among which an object with no `type` gives its edges, `channels`
 * and other fields. A bundle replaces the one before it in its channel unless it says otherwise. A
 * package's first channel is its default.
 */
export function catalog(bundles, { name = 'main', namespace = 'olm', priority = 0, problems = [] } = {}) {
  const packages = new Map();
  for (const [bundleName, traits] of Object.entries<any[]>(bundles)) {
    const { packageName, version } = identify(bundleName);
    const settings = Object.assign({}, ...traits.filter((trait) => !trait.type));
    const { channels = ['stable'], replaces, skips, skipRange, detached, ...fields } = settings;
    if (!packages.has(packageName)) {
      packages.set(packageName, {
        name: packageName,
        defaultChannel: channels[0],
        channels: [],
        bundles: [],
      });
    }
    const pkg = packages.get(packageName);
    pkg.bundles.push({
      name: bundleName,
      package: packageName,
      version,
      properties: [
        { type: 'olm.package', value: { packageName, version } },
        ...traits.filter((trait) => trait.type),
      ],
      content: { type: 'image', image: `example.com/${bundleName}` },
      ...fields,
    });
    for (const channelName of channels) {
      let channel = pkg.channels.find((other) => other.name === channelName);
      if (!channel) pkg.channels.push((channel = { name: channelName, entries: [], detached: [] }));
      const entries = detached ? channel.detached : channel.entries;
      entries.push({
        name: bundleName,
        replaces: 'replaces' in settings ? replaces : entries.at(-1)?.name,
        skips,
        skipRange,
      });
    }
  }
  return { name, namespace, priority, content: new Catalog({ packages: [...packages.values()], problems }) };
}

export function unread(name, fields = {}) {
  return { name, namespace: 'olm', priority: 0, ...fields };
}

export function failedBundle(name, reason?) {
  return { name, version: identify(name).version, reason };
}

/** An installed operator that need not be in any catalog. */
export function csv(name, properties: any[] = [], namespace = 'team') {
  const identity = identify(name);
  return {
    name,
    namespace,
    version: identity.version,
    properties: [{ type: 'olm.package', value: identity }, ...properties],
  };
}

/**
 * A Subscription is "a", or "a1" for one that has a1 installed, or an object with the same under `to`.
 * What a Subscription or `installed` names by a string is installed as the catalogs have it.
 */
export function problemOf({ bundles = {}, catalogs = [], subscribe = [], installed = [], ...rest }: any) {
  const all = [catalog(bundles), ...catalogs];
  const subscriptions = subscribe.map((request) => {
    const { to, ...fields } = typeof request === 'string' ? { to: request } : request;
    const name = /^\D+/.exec(to)![0];
    return {
      name,
      package: name,
      catalog: { name: 'main', namespace: 'olm' },
      installedCSV: to === name ? undefined : to,
      ...fields,
    };
  });
  const given = installed.filter((operator) => typeof operator !== 'string');
  const names = [
    ...installed.filter((operator) => typeof operator === 'string'),
    ...subscriptions.flatMap((s) => s.installedCSV ?? []),
  ];
  const listed = [...new Set<string>(names)]
    .filter((name) => !given.some((operator) => operator.name === name && operator.namespace === 'team'))
    .map((name) => {
      const bundle = all
        .map(({ content }) => content?.bundle(identify(name).packageName, name))
        .find(Boolean);
      return csv(name, bundle?.properties.slice(1));
    });
  return { namespace: 'team', catalogs: all, subscriptions, installed: [...given, ...listed], ...rest };
}

export function resolveWorld(world) {
  return resolve(problemOf(world));
}

export function selectionsOf({ resolved }) {
  return resolved.flatMap(({ install }) => install.flat());
}

/** What is installed, and then "!name" for each Subscription that fails. A foreign catalog is named. */
export async function outcomeOf(world) {
  const resolution = await resolveWorld(world);
  const installs = selectionsOf(resolution).map(({ bundle, catalog: { name } }) =>
    name === 'main' ? bundle.name : `${name}/${bundle.name}`,
  );
  const failures = resolution.failed.flatMap(({ subscriptions }) => subscriptions.map((name) => `!${name}`));
  return [...installs.sort(), ...failures.sort()].join(' ');
}

/** The lines of every explanation, of failures and then of blocked upgrades. */
export async function messagesOf(world) {
  const { resolved, failed } = await resolveWorld(world);
  return [
    ...failed.map(({ failure }) => explain(failure)),
    ...resolved.flatMap(({ blocked }) => blocked.map(explainBlocked)),
  ].join('\n\n');
}
