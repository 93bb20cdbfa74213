// The documents by which the API server and kubectl learn what is served.
import type { IncomingMessage } from 'node:http';
import { packageManifests, PACKAGES_GROUP } from '../../api/package-manifest.ts';
import { packagePreviews } from '../../api/package-preview.ts';
import { apiPath } from '../../kube/paths.ts';
import { openApiV2, openApiV3 } from './openapi.ts';
import { JSON_TYPE, negotiate, type Reply, tagged } from './reply.ts';

export const API_PATH = apiPath(packageManifests.apiVersion);

const { apiVersion: groupVersion, kind, plural } = packageManifests;
const singular = kind.toLowerCase();
// Without `watch` and `delete`, the garbage collector and the namespace controller ignore this resource.
const VERBS = ['get', 'list'];

export const SUBRESOURCES = [
  { name: 'details', kind: 'PackageDetails', verb: 'get' },
  { name: 'icon', kind, verb: 'get' },
  { name: 'preview', kind: packagePreviews.kind, verb: 'create' },
] as const;

const VERSION = { groupVersion, version: 'v1' };
const GROUP = { name: PACKAGES_GROUP, versions: [VERSION], preferredVersion: VERSION };

const DOCUMENTS: Record<string, () => object> = {
  '/apis': () => ({ kind: 'APIGroupList', apiVersion: 'v1', groups: [GROUP] }),
  [`/apis/${PACKAGES_GROUP}`]: () => ({ kind: 'APIGroup', apiVersion: 'v1', ...GROUP }),
  [API_PATH]: resourceList,
  '/openapi/v2': openApiV2,
  '/openapi/v3': () => {
    // The API server lets clients keep the document for as long as this address stays the same.
    const hash = String(tagged(JSON.stringify(openApiV3())).headers?.etag).replaceAll('"', '');
    return { paths: { [API_PATH.slice(1)]: { serverRelativeURL: `/openapi/v3${API_PATH}?hash=${hash}` } } };
  },
  [`/openapi/v3${API_PATH}`]: openApiV3,
};

export function discover(path: string, request: IncomingMessage): Reply | undefined {
  const document = DOCUMENTS[path];
  if (!document) return undefined;
  const forms = ['v2', 'v2beta1'].map((version) => `APIGroupDiscoveryList.${version}.apidiscovery.k8s.io`);
  const [, version] = negotiate(request, path === '/apis' ? forms : []).split('.');
  if (!version) return tagged(JSON.stringify(document()), { vary: 'Accept' });
  const type = `${JSON_TYPE};g=apidiscovery.k8s.io;v=${version};as=APIGroupDiscoveryList`;
  return tagged(JSON.stringify(aggregated(version)), { vary: 'Accept', 'content-type': type });
}

function resourceList(): object {
  const resources = [
    { name: plural, singularName: singular, namespaced: true, kind, verbs: VERBS },
    ...SUBRESOURCES.map((one) => ({
      name: `${plural}/${one.name}`,
      singularName: '',
      namespaced: true,
      kind: one.kind,
      verbs: [one.verb],
    })),
  ];
  return { kind: 'APIResourceList', apiVersion: 'v1', groupVersion, resources };
}

function aggregated(version: string): object {
  const typed = (name: string) => ({ group: PACKAGES_GROUP, version: 'v1', kind: name });
  const resource = {
    resource: plural,
    singularResource: singular,
    responseKind: typed(kind),
    scope: 'Namespaced',
    verbs: VERBS,
    subresources: SUBRESOURCES.map((one) => ({
      subresource: one.name,
      responseKind: typed(one.kind),
      verbs: [one.verb],
    })),
  };
  return {
    kind: 'APIGroupDiscoveryList',
    apiVersion: `apidiscovery.k8s.io/${version}`,
    metadata: {},
    items: [
      {
        metadata: { name: PACKAGES_GROUP },
        versions: [{ version: 'v1', resources: [resource], freshness: 'Current' }],
      },
    ],
  };
}
