import * as z from 'zod';
import type { JsonSchema } from '../meta/conform.ts';
import type { Manifest } from '../meta/object.ts';
import { splitApiVersion } from '../meta/resource.ts';
import type { Kind } from './schema.ts';

/** A kind's schema in the structural form that the API server accepts. */
export function openApiSchemaOf({ schema, description }: Kind): JsonSchema {
  const { properties, required } = z.toJSONSchema(schema, {
    target: 'openapi-3.0',
    io: 'input',
    override: ({ jsonSchema }) => makeStructural(jsonSchema),
  }) as JsonSchema;
  const envelope = { apiVersion: { type: 'string' }, kind: { type: 'string' }, metadata: { type: 'object' } };
  return { description, type: 'object', properties: { ...envelope, ...properties }, required };
}

function makeStructural(node: Record<string, unknown>): void {
  if (node.type === 'integer') {
    node.format = 'int64';
    if (node.minimum === Number.MIN_SAFE_INTEGER) delete node.minimum;
    if (node.maximum === Number.MAX_SAFE_INTEGER) delete node.maximum;
  }
  if (node.properties && node.additionalProperties) {
    delete node.additionalProperties;
    node['x-kubernetes-preserve-unknown-fields'] = true;
    if (Object.keys(node.properties).length === 0) delete node.properties;
  }
}

export function crdOf(kind: Kind): Manifest {
  const { group, version: stored } = splitApiVersion(kind.apiVersion);
  const versions = [stored, ...(kind.olderVersions ?? [])].map((name) => ({
    name,
    served: true,
    storage: name === stored,
    subresources: 'status' in kind.schema.shape ? { status: {} } : undefined,
    additionalPrinterColumns: kind.columns?.map((column) => ({ ...column, type: column.type ?? 'string' })),
    schema: { openAPIV3Schema: openApiSchemaOf(kind) },
  }));
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${kind.plural}.${group}` },
    spec: {
      group,
      scope: kind.namespaced ? 'Namespaced' : 'Cluster',
      names: {
        kind: kind.kind,
        listKind: `${kind.kind}List`,
        plural: kind.plural,
        singular: kind.kind.toLowerCase(),
        shortNames: kind.shortNames,
        categories: [group === 'operators.coreos.com' ? 'olm' : 'steward'],
      },
      versions,
    },
  };
}
