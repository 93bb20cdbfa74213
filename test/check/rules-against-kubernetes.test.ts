// The API server lets a user create a role only if the user's own rules cover it.
import fc from 'fast-check';
import pLimit from 'p-limit';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { isCovered, uncovered } from '../../src/check/rules.ts';
import { KubeClient } from '../../src/kube/client.ts';
import { loadConnection } from '../../src/kube/config.ts';
import { clusterRoleBindings, clusterRoles } from '../../src/meta/builtin.ts';
import { borrowControlPlane } from '../support/control-plane.ts';

const some = (...values) => fc.uniqueArray(fc.constantFrom(...values), { minLength: 1, maxLength: 2 });
const verbs = some('get', 'list', '*');
const resourceRule = fc.record(
  {
    verbs,
    apiGroups: some('', 'apps', '*'),
    resources: some('pods', 'pods/log', '*/log', 'pods/*', 'jobs/log', '*'),
    resourceNames: some('a', 'b', '*'),
  },
  { requiredKeys: ['verbs', 'apiGroups', 'resources'], noNullPrototype: true },
);
const pathRule = fc.record(
  { verbs, nonResourceURLs: some('/a', '/a/b', '/a/*', '/a*', '/a**', '*') },
  { noNullPrototype: true },
);
const rules = (maxLength) =>
  fc.array(fc.oneof({ arbitrary: resourceRule, weight: 3 }, pathRule), {
    minLength: 1,
    maxLength,
    size: 'max',
  });

const mayCreate = {
  apiGroups: ['rbac.authorization.k8s.io'],
  resources: ['clusterroles'],
  verbs: ['create'],
};
const role = (name, granted) => ({
  apiVersion: clusterRoles.apiVersion,
  kind: 'ClusterRole',
  metadata: { name },
  rules: granted,
});

let plane, client;
beforeAll(async () => {
  plane = await borrowControlPlane();
  client = await KubeClient.connect(await loadConnection(plane), { fieldManager: 'test' });
});
afterAll(() => {
  client?.close();
  return plane?.stop();
});

/** Gives the API server's outcome on what a user with these rules may grant. */
async function holderOf(user, held) {
  await client.create(clusterRoles, role(user, [...held, mayCreate]));
  const binding = {
    ...role(user, undefined),
    kind: 'ClusterRoleBinding',
    roleRef: { kind: 'ClusterRole', name: user },
    subjects: [{ kind: 'User', name: user }],
  };
  await client.create(clusterRoleBindings, binding);
  const mayGrant = (wanted) =>
    client
      .as({ user })
      .create(clusterRoles, role('probe', wanted), { dryRun: true })
      .then(
        () => true,
        (error) => (error.status === 403 ? false : Promise.reject(error)),
      );
  await expect.poll(() => mayGrant([])).toBe(true);
  return mayGrant;
}

test('rules are covered exactly when the API server says so, and what is missing is enough', async () => {
  const mayEscalate = (held) => isCovered({ ...mayCreate, verbs: ['escalate'] }, held);
  const holders = fc.sample(
    rules(12).filter((held) => !mayEscalate(held)),
    { seed: 6, numRuns: 30 },
  );
  const tally = { true: 0, false: 0 };
  await pLimit(8).map(holders, async (held, index) => {
    const mayGrant = await holderOf(`holder-${index}`, held);
    const cases = fc.sample(rules(2), { seed: index, numRuns: 30 });
    for (const wanted of cases) {
      const outcome = await mayGrant(wanted);
      expect(uncovered(wanted, held).length === 0, JSON.stringify({ held, wanted })).toBe(outcome);
      tally[`${outcome}`]++;
    }
    const topUp = await holderOf(`topped-up-${index}`, [...held, ...uncovered(cases[0], held)]);
    expect(await topUp(cases[0])).toBe(true);
  });
  expect(Math.min(tally.true, tally.false)).toBeGreaterThan(100);
});
