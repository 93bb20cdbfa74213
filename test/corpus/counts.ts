// Every object in the cluster, of every kind that it serves.
import { describe } from '../../src/meta/resource.ts';

/** Written as a matter of course, whether or not anything is installed. */
const PASSING = ['events', 'leases', 'componentstatuses', 'ipaddresses'];

async function servedResources(client) {
  const { groups } = await client.getPath('/apis');
  const apiVersions = [
    'v1',
    ...groups.flatMap(({ versions }) => versions.map(({ groupVersion }) => groupVersion)),
  ];
  const lists = await Promise.all(
    apiVersions.map((apiVersion) => client.getPath(apiVersion === 'v1' ? '/api/v1' : `/apis/${apiVersion}`)),
  );
  const resources = lists.flatMap(({ groupVersion: apiVersion, resources: listed }) =>
    listed
      .filter(({ name, verbs }) => verbs.includes('list') && !PASSING.includes(name))
      .map(({ name: plural, kind, namespaced }) => ({ apiVersion, kind, plural, namespaced })),
  );
  // A group lists its preferred version first.
  const keyOf = ({ apiVersion, plural }) => `${plural}.${apiVersion.split('/')[0]}`;
  return resources.filter(
    (resource, index) => resources.findIndex((other) => keyOf(other) === keyOf(resource)) === index,
  );
}

/** Gives a function that lists what has appeared since now, among the kinds that are served now and `more`. */
export async function startCounting(client) {
  const resources = await servedResources(client);
  const everything = async (more) => {
    const lists = [...resources, ...more].map((resource) => client.list(resource, { metadataOnly: true }));
    return (await Promise.all(lists)).flat();
  };
  const known = new Set((await everything([])).map(describe));
  return async (more: any[] = []) =>
    (await everything(more)).filter((object) => !known.has(describe(object)) && !isAutomatic(object));
}

/** The API server registers each CRD's group by itself. */
function isAutomatic({ kind, metadata }) {
  return kind === 'APIService' && metadata.labels?.['kube-aggregator.kubernetes.io/automanaged'];
}
