// A server of OLM's registry API. Its schema is written apart from Steward's own, with upstream's field numbers.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { Server, ServerCredentials } from '@grpc/grpc-js';
import { loadSync } from '@grpc/proto-loader';
import { onTestFinished } from './running-test.ts';

const SCHEMA = `syntax = "proto3"; package api;
service Registry { rpc GetPackage(Named) returns (Package); rpc ListBundles(Nothing) returns (stream Bundle);
  rpc GetBundleForChannel(Place) returns (Bundle); }
message Place { string pkgName = 1; string channelName = 2; }
message Nothing {}
message Named { string name = 1; }
message Note { string message = 1; }
message Pair { string type = 1; string value = 2; }
message Gvk { string group = 1; string version = 2; string kind = 3; string plural = 4; }
message Channel { string name = 1; string csvName = 2; Note deprecation = 3; }
message Package { string name = 1; repeated Channel channels = 2; string defaultChannelName = 3; Note deprecation = 4; }
message Bundle {
  string csvName = 1; string packageName = 2; string channelName = 3; string csvJson = 4; repeated string object = 5;
  string bundlePath = 6; repeated Gvk providedApis = 7; repeated Gvk requiredApis = 8; string version = 9;
  string skipRange = 10; repeated Pair dependencies = 11; repeated Pair properties = 12; string replaces = 13;
  repeated string skips = 14; Note deprecation = 15;
}`;

/** A release of bundles.ts as a message, with its manifests inline. */
export const messageOf = ({ pkg, version, csv, crds }, fields = {}) => ({
  csvName: csv.metadata.name,
  packageName: pkg,
  channelName: 'stable',
  version,
  replaces: csv.spec.replaces,
  csvJson: JSON.stringify(csv),
  object: [csv, ...crds].map((manifest) => JSON.stringify(manifest)),
  ...fields,
});

export async function serveCatalog(bundles, { packages = {}, port = 0 } = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'steward-proto-'));
  writeFileSync(join(folder, 'api.proto'), SCHEMA);
  const service: any = loadSync(join(folder, 'api.proto'))['api.Registry'];
  rmSync(folder, { recursive: true });

  const server = new Server();
  server.addService(service, {
    GetPackage: ({ request: { name } }, reply) =>
      reply(packages[name]?.error ?? null, { name, defaultChannelName: 'stable', ...packages[name] }),
    GetBundleForChannel({ request: { pkgName, channelName } }, reply) {
      const { csvName } = packages[pkgName].channels.find(({ name }) => name === channelName);
      reply(
        packages[pkgName].headError ?? null,
        bundles.find((bundle) => bundle.csvName === csvName),
      );
    },
    ListBundles(call) {
      for (const bundle of bundles)
        call.write(bundle.bundlePath ? { ...bundle, csvJson: '', object: [] } : bundle);
      call.end();
    },
  });
  const bound = await promisify(server.bindAsync.bind(server))(
    `127.0.0.1:${port}`,
    ServerCredentials.createInsecure(),
  );
  const stop = () => server.forceShutdown();
  onTestFinished(stop);
  return { port: bound, address: `127.0.0.1:${bound}`, stop };
}
