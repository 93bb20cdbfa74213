import { expect, test } from 'vitest';
import { search, searchIndex } from '../../src/browse/search.ts';

function summary(name, fields = {}): any {
  const catalog = { namespace: 'olm', name: 'community' };
  return { name, catalog, displayName: name, summary: '', categories: [], keywords: [], apis: [], ...fields };
}

const INDEX = [
  summary('cass-operator', {
    displayName: 'Operator for Apache Cassandra',
    capability: 'Auto Pilot',
    categories: ['Database', 'Big Data'],
    provider: 'DataStax',
    apis: [{ group: 'cassandra.example.com', version: 'v1', kind: 'Datacenter' }],
    installModes: ['OwnNamespace'],
    needsClusterRights: true,
  }),
  summary('exporter', {
    summary: 'Metrics for Redis, Cassandra and Kafka',
    capability: 'Basic Install',
    needsClusterRights: false,
  }),
  summary('kafka-topics', { displayName: 'Kafka topics', keywords: ['kafka'], capability: 'Full Lifecycle' }),
  summary('kafka-operator', { displayName: 'Streams' }),
  summary('mysql', { catalog: { namespace: 'shop', name: 'own' }, categories: ['Database'] }),
  summary('redis-a', { deprecation: 'Use redis-b.' }),
  summary('redis-b'),
  summary('reds', { displayName: 'Señales' }),
];

const names = (found) => found.map(({ name }) => name);

test.each([
  ['cassandra', ['cass-operator', 'exporter']],
  ['a Cassandra operator', ['cass-operator', 'exporter']],
  ['casandra', ['cass-operator', 'exporter']],
  ['cassadnra', ['cass-operator', 'exporter']],
  ['cassandra metrics', ['exporter']],
  ['kafka', ['kafka-operator', 'kafka-topics', 'exporter']],
  ['redis', ['redis-b', 'redis-a', 'exporter']],
  ['sql', ['mysql']],
  ['datac', ['cass-operator']],
  ['senales', ['reds']],
  ['operator', ['cass-operator', 'kafka-operator']],
  ['zebra', []],
  ['.*', []],
])('"%s" finds %j', (words, expected) => {
  expect(names(search(INDEX, { words }))).toEqual(expected);
});

test.each([
  [{ capability: 'Full Lifecycle' }, ['cass-operator', 'kafka-topics']],
  [{ category: 'database' }, ['cass-operator', 'mysql']],
  [{ provider: 'datast' }, ['cass-operator']],
  [{ api: 'datacenter.cassandra.example.com' }, ['cass-operator']],
  [{ api: 'Data' }, []],
  [{ installMode: 'OwnNamespace' }, ['cass-operator']],
  [{ namespacedOnly: true }, ['exporter']],
  [{ catalog: 'shop/own' }, ['mysql']],
  [{ words: 'cassandra', category: 'Big Data' }, ['cass-operator']],
])('the filter %j leaves %j', (query: any, expected) => {
  expect(names(search(INDEX, query))).toEqual(expected);
});

test('permissions that the catalog does not state are looked up, for the matches alone', async () => {
  const asked: string[] = [];
  const packageIndex: any = {
    list: async () => INDEX,
    details: async ({ name }) => (asked.push(name), { needsClusterRights: { 'redis-b': false }[name] }),
  };
  const { found, undecided } = await searchIndex(packageIndex, { words: 'redis', namespacedOnly: true });
  expect([names(found), names(undecided), asked]).toEqual([
    ['redis-b', 'exporter'],
    ['redis-a'],
    ['redis-b', 'redis-a'],
  ]);
});
