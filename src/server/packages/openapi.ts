// As much OpenAPI as `kubectl explain` reads. The API server merges it into the whole cluster's.
import { openApiSchemaOf } from '../../api/crd.ts';
import { packageManifests, PACKAGES_GROUP } from '../../api/package-manifest.ts';
import { apiPath } from '../../kube/paths.ts';
import { JSON_TYPE } from './reply.ts';

const { apiVersion, kind, plural } = packageManifests;
const TYPE = { group: PACKAGES_GROUP, version: 'v1', kind };
const DEFINITION = `com.coreos.operators.packages.v1.${kind}`;
const INFO = { title: 'Steward', version: 'v1' };

export function openApiV2(): object {
  const content = { schema: { $ref: `#/definitions/${DEFINITION}` } };
  return {
    swagger: '2.0',
    info: INFO,
    paths: paths({ type: 'string' }, content),
    definitions: definitions(),
  };
}

export function openApiV3(): object {
  const content = { content: { [JSON_TYPE]: { schema: { $ref: `#/components/schemas/${DEFINITION}` } } } };
  return {
    openapi: '3.0.0',
    info: INFO,
    paths: paths({ schema: { type: 'string' } }, content),
    components: { schemas: definitions() },
  };
}

function definitions(): object {
  return {
    [DEFINITION]: { ...openApiSchemaOf(packageManifests), 'x-kubernetes-group-version-kind': [TYPE] },
  };
}

function paths(text: object, content: object): object {
  const get = {
    operationId: `readPackagesOperatorsCoreosComV1Namespaced${kind}`,
    responses: { 200: { description: 'OK', ...content } },
    'x-kubernetes-action': 'get',
    'x-kubernetes-group-version-kind': TYPE,
  };
  const parameters = ['namespace', 'name'].map((name) => ({ name, in: 'path', required: true, ...text }));
  return { [`${apiPath(apiVersion)}/namespaces/{namespace}/${plural}/{name}`]: { get, parameters } };
}
