// Apply refuses unknown fields, miscased names and repeated list keys. The server's schema says which they are.
import { LRUCache } from 'lru-cache';
import { apiPath } from '../kube/paths.ts';
import { crds } from '../meta/builtin.ts';
import { conform, type JsonSchema } from '../meta/conform.ts';
import type { Manifest } from '../meta/object.ts';
import { splitApiVersion } from '../meta/resource.ts';
import type { Cluster } from '../state/cluster.ts';

type Definitions = Record<
  string,
  JsonSchema & { 'x-kubernetes-group-version-kind'?: { kind: string; group: string }[] }
>;

const definitionsByApi = new LRUCache<string, Definitions>({ max: 3, ttl: 30_000, ttlAutopurge: true });

export function fittedToServer(object: Manifest, plural: string, cluster: Cluster): Promise<Manifest> {
  const crdName = `${plural}.${splitApiVersion(object.apiVersion).group}`;
  return cluster.apis.listed(crdName)
    ? fittedToCrd(object, crdName, cluster)
    : fittedToOpenApi(object, cluster);
}

/** The published OpenAPI schema lags behind a CRD, and would prune a field that has just been added. So this reads the CRD. */
async function fittedToCrd(object: Manifest, name: string, { client }: Cluster): Promise<Manifest> {
  const { version } = splitApiVersion(object.apiVersion);
  const served = (await client.get(crds, { name }))?.spec.versions.find((one) => one.name === version);
  const { openAPIV3Schema } = (served?.schema ?? {}) as { openAPIV3Schema?: JsonSchema };
  return conform(object, { ...openAPIV3Schema, 'x-kubernetes-embedded-resource': true }).value as Manifest;
}

async function fittedToOpenApi(object: Manifest, { client }: Cluster): Promise<Manifest> {
  const { apiVersion, kind } = object;
  let definitions = definitionsByApi.get(apiVersion);
  if (!definitions) {
    const path = `/openapi/v3${apiPath(apiVersion)}`;
    definitions = (await client.getPath<{ components: { schemas: Definitions } }>(path)).components.schemas;
    definitionsByApi.set(apiVersion, definitions);
  }
  const { group } = splitApiVersion(apiVersion);
  const schema = Object.values(definitions).find((definition) =>
    definition['x-kubernetes-group-version-kind']?.some((type) => type.kind === kind && type.group === group),
  );
  return schema ? (conform(object, schema, { definitions }).value as Manifest) : object;
}
