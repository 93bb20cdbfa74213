// The part of OLM's registry API that reading a whole catalog takes.
import type { ServiceDefinition } from '@grpc/grpc-js';
import { fromJSON } from '@grpc/proto-loader';
import type { Api } from '../../catalog/model.ts';

type Deprecated = { deprecation: { message: string } | null };

export interface PackageMessage extends Deprecated {
  name: string;
  channels: ({ name: string; csvName: string } & Deprecated)[];
  defaultChannelName: string;
}

/** Its value is JSON. */
export interface PropertyMessage {
  type: string;
  value: string;
}

/** A bundle in one channel. */
export interface BundleMessage extends Deprecated {
  csvName: string;
  packageName: string;
  channelName: string;
  csvJson: string;
  object: string[];
  bundlePath: string;
  providedApis: Api[];
  requiredApis: Api[];
  version: string;
  skipRange: string;
  dependencies: PropertyMessage[];
  properties: PropertyMessage[];
  replaces: string;
  skips: string[];
}

/** Fields are numbered from 1, in the order given. */
function message(types: Record<string, string>) {
  const fields = Object.entries(types).map(([name, type], index) => {
    const field = type.endsWith('[]') ? { type: type.slice(0, -2), rule: 'repeated' } : { type };
    return [name, { ...field, id: index + 1 }] as const;
  });
  return { fields: Object.fromEntries(fields) };
}

const api = {
  Empty: message({}),
  Name: message({ name: 'string' }),
  InChannel: message({ pkgName: 'string', channelName: 'string' }),
  Deprecation: message({ message: 'string' }),
  Channel: message({ name: 'string', csvName: 'string', deprecation: 'Deprecation' }),
  Package: message({
    name: 'string',
    channels: 'Channel[]',
    defaultChannelName: 'string',
    deprecation: 'Deprecation',
  }),
  Api: message({ group: 'string', version: 'string', kind: 'string' }),
  Property: message({ type: 'string', value: 'string' }),
  Bundle: message({
    csvName: 'string',
    packageName: 'string',
    channelName: 'string',
    csvJson: 'string',
    object: 'string[]',
    bundlePath: 'string',
    providedApis: 'Api[]',
    requiredApis: 'Api[]',
    version: 'string',
    skipRange: 'string',
    dependencies: 'Property[]',
    properties: 'Property[]',
    replaces: 'string',
    skips: 'string[]',
    deprecation: 'Deprecation',
  }),
  Registry: {
    methods: {
      GetPackage: { requestType: 'Name', responseType: 'Package', comment: '' },
      GetBundleForChannel: { requestType: 'InChannel', responseType: 'Bundle', comment: '' },
      ListBundles: { requestType: 'Empty', responseType: 'Bundle', responseStream: true, comment: '' },
    },
  },
};

export const registryService = fromJSON(
  { nested: { api: { nested: api } } },
  { defaults: true, arrays: true },
)['api.Registry'] as unknown as ServiceDefinition<{
  GetPackage: unknown;
  GetBundleForChannel: unknown;
  ListBundles: unknown;
}>;
