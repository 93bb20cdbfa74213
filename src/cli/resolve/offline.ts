// Builds the resolver's input from one catalog and some package requests, with no cluster.
import { basename, resolve } from 'node:path';
import type { Catalog } from '../../catalog/catalog.ts';
import type { Bundle } from '../../catalog/model.ts';
import { InputError } from '../../catalog/problem.ts';
import { parseLenientVersion } from '../../catalog/version.ts';
import type { InstalledOperator, Problem, SubscriptionRequest } from '../../resolve/problem.ts';
import { nearest } from '../../text/nearest.ts';
import { truncate } from '../../text/prose.ts';
import { loadCatalog } from '../catalog/location.ts';
import type { ClientOptions } from '../registry/options.ts';

export type PackageRequest = Omit<SubscriptionRequest, 'name' | 'catalog' | 'paused'>;

export function parsePackageRequest(text: string): PackageRequest {
  const [, name, channel, version] = /^([^/@]+)(?:\/([^@]+))?(?:@(.+))?$/s.exec(text) ?? [];
  if (!name) throw new Error(`"${text}" does not name a package. Write NAME, NAME/CHANNEL or NAME@VERSION.`);
  return { package: name, channel, version };
}

export class OfflineCatalog {
  constructor(
    readonly name: string,
    readonly content: Catalog,
  ) {}

  static async load(path: string, options: ClientOptions = {}): Promise<OfflineCatalog> {
    return OfflineCatalog.of(path, (await loadCatalog(path, options)).catalog);
  }

  static of(path: string, content: Catalog): OfflineCatalog {
    return new OfflineCatalog(basename(resolve(path)), content);
  }

  /** Each Subscription is named after its package. `unsubscribed` names further installed bundles. */
  problem(requests: PackageRequest[], unsubscribed: string[] = []): Problem {
    const catalog = { name: this.name, namespace: '' };
    const counts = new Map<string, number>();
    const subscriptions = requests.map((request) => {
      const count = (counts.get(request.package) ?? 0) + 1;
      counts.set(request.package, count);
      return { ...request, name: count === 1 ? request.package : `${request.package}#${count}`, catalog };
    });

    const installed = new Map(unsubscribed.map((name) => [name, this.#installed(name)]));
    for (const { installedCSV, package: pkg } of requests) {
      if (installedCSV) installed.set(installedCSV, this.#installed(installedCSV, pkg));
    }
    return {
      namespace: '',
      catalogs: [{ ...catalog, priority: 0, content: this.content }],
      subscriptions,
      installed: [...installed.values()],
    };
  }

  /** Looks in the likeliest packages first, because two packages can have bundles of one name. */
  find(name: string, likely: string[] = []): Bundle | undefined {
    for (const packages of [likely, this.content.packages.keys()]) {
      for (const pkg of packages) {
        const bundle = this.content.bundle(pkg, name);
        if (bundle) return bundle;
      }
    }
    return undefined;
  }

  #installed(name: string, pkg?: string): InstalledOperator {
    const bundle = this.find(name, pkg ? [pkg] : []);
    if (bundle) return { name, namespace: '', version: bundle.version, properties: bundle.properties };

    // Catalogs drop old bundles, and keep the edges that lead from them.
    const version = parseLenientVersion(/[.-]v?(\d+\.\d+\.\d+.*)$/.exec(name)?.[1] ?? '');
    if (pkg && version) return { name, namespace: '', version, properties: [] };

    const bundles = [...this.content.packages.values()].flatMap((other) => other.bundles);
    const meant = nearest(
      name,
      bundles.map((other) => other.name),
    );
    throw new InputError(
      `The installed CSV "${truncate(name, 100)}" is not in catalog ${this.name}. ` +
        (meant ? `Did you mean ${meant}?` : 'Give the name of one of its bundles.'),
    );
  }
}
