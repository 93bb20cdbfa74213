// `steward resolve PACKAGE…`
import type { InstallMode } from '../../catalog/model.ts';
import { explain, explainBlocked } from '../../resolve/explain.ts';
import type { Resolution, Selection } from '../../resolve/resolution.ts';
import { resolve } from '../../resolve/resolve.ts';
import { printable } from '../../text/prose.ts';
import type { ClientOptions } from '../registry/options.ts';
import { OfflineCatalog, type PackageRequest, parsePackageRequest } from './offline.ts';
import { treeOf } from './tree.ts';

export interface ResolveOptions extends ClientOptions {
  catalog: string;
  channel?: string;
  packageVersion?: string;
  startingCsv?: string;
  installedCsv?: string[];
  installMode?: InstallMode;
  kubeVersion?: string;
  output: 'tree' | 'json';
  batch?: string;
}

/** True if every package resolves. */
export async function resolvePackages(packages: string[], options: ResolveOptions): Promise<boolean> {
  const requests = packages.map((text) => requestOf(text, options));
  const catalog = await OfflineCatalog.load(options.catalog, options);
  const unsubscribed = assignInstalled(options.installedCsv ?? [], requests, catalog);
  const problem = {
    ...catalog.problem(requests, unsubscribed),
    installModes: options.installMode && [options.installMode],
    kubeVersion: options.kubeVersion,
  };

  for (const { name } of problem.installed.filter((operator) => !catalog.find(operator.name))) {
    console.error(
      printable(`Warning: ${name} is not in the catalog, so its APIs and requirements are unknown.`),
    );
  }
  const resolution = await resolve(problem);
  console.log(printable(options.output === 'json' ? jsonOf(resolution) : treeOf(resolution, problem)));
  return resolution.failed.length === 0;
}

function requestOf(text: string, options: ResolveOptions): PackageRequest {
  const { package: name, channel, version } = parsePackageRequest(text);
  return {
    package: name,
    channel: channel ?? options.channel,
    version: version ?? options.packageVersion,
    startingCSV: options.startingCsv,
  };
}

/** Gives each installed CSV to the Subscription for its package, and returns those that are left. */
function assignInstalled(names: string[], requests: PackageRequest[], catalog: OfflineCatalog): string[] {
  const unsubscribed: string[] = [];
  for (const name of new Set(names)) {
    const bundle = catalog.find(
      name,
      requests.map((request) => request.package),
    );
    const owns = (request: PackageRequest) =>
      bundle
        ? request.package === bundle.package
        : requests.length === 1 || name.startsWith(`${request.package}.`);
    const owner = requests.find((request) => !request.installedCSV && owns(request));
    if (owner) owner.installedCSV = name;
    else unsubscribed.push(name);
  }
  return unsubscribed;
}

function jsonOf({ resolved, failed }: Resolution): string {
  const report = {
    resolved: resolved.map(({ subscriptions, install, blocked }) => ({
      subscriptions,
      install: install.flatMap((batch, index) => batch.map((selection) => summaryOf(selection, index + 1))),
      blocked: blocked.map((upgrade) => ({
        subscription: upgrade.subscription,
        bundle: upgrade.bundle.name,
        message: explainBlocked(upgrade),
        failure: upgrade.failure,
      })),
    })),
    failed: failed.map(({ subscriptions, failure }) => ({
      subscriptions,
      message: explain(failure),
      failure,
    })),
  };
  return JSON.stringify(report, null, 2);
}

function summaryOf({ bundle, channel, replaces, subscriptions, requires }: Selection, batch: number) {
  const { name, package: pkg, version } = bundle;
  return { name, package: pkg, version, channel, replaces, batch, subscriptions, requires };
}
