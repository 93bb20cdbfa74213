// What a TeamPolicy lets the planner install. test/cluster/team-policy.test.ts shows that the manager acts on it.
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { object, rbac, roleRef } from '../adopt/olm.ts';
import { installed, RUNNING } from '../lifecycle/world.ts';
import { bundle, rule } from '../support/bundles.ts';
import { ANYTHING } from '../support/policies.ts';
import { webhooksFor } from '../support/webhook-server.ts';
import { limited, preview } from './previewing.ts';

const RBAC = 'rbac.authorization.k8s.io';
const nodes = rule('nodes', 'get');
const allowing = (cluster, more = {}) => limited({ permissions: { namespaced: ANYTHING, cluster }, ...more });
const role = (name, rules, labels?) => rbac('ClusterRole', { name, labels }, { rules });
const subjects = [{ kind: 'ServiceAccount', name: 'shop' }];
const bindingTo = (name) =>
  rbac('ClusterRoleBinding', { name: 'shop' }, { roleRef: roleRef('ClusterRole', name), subjects });
const intercepting = (resource) => ({
  webhookdefinitions: [
    {
      ...webhooksFor('shop').mutating,
      rules: [{ apiGroups: [''], apiVersions: ['v1'], resources: [resource], operations: ['CONNECT'] }],
    },
  ],
});
const needsCluster = (...rules) => ({ permissions: { cluster: rules } });
const needsObjects = (...kinds) => ({ permissions: {}, clusterObjects: kinds });

test.each([
  ['a rule', { clusterRules: [nodes, rule('secrets', 'list')] }, needsCluster(rule('secrets', 'list'))],
  [
    'a role that it ships and binds',
    { objects: [role('shipped', [rule('secrets', 'get')]), bindingTo('shipped')] },
    needsCluster(rule('secrets', 'get')),
  ],
  ['a role that exists', { objects: [bindingTo('existing')] }, needsCluster(rule('pods', 'delete'))],
  [
    'a part of an aggregate',
    { objects: [role('part', [nodes], { [`${RBAC}/aggregate-to-view`]: 'true' })] },
    needsObjects('ClusterRole'),
  ],
  [
    'a cluster-scoped object',
    { objects: [object('scheduling.k8s.io/v1', 'PriorityClass', { name: 'top' }, { value: 9 })] },
    needsObjects('PriorityClass'),
  ],
  [
    'a webhook for a cluster-scoped kind',
    intercepting('persistentvolumes'),
    needsCluster(rule('persistentvolumes', 'get', 'update')),
  ],
])('a bundle with %s is refused with what it needs, which is enough', async (_, options, needs) => {
  const bundles = [bundle('shop', '1.0.0', options)];
  const existing = role('existing', [rule('pods', 'delete')]);
  const { objection } = await preview(bundles, [existing, allowing([nodes])]);
  expect(objection?.reason).toBe('PolicyViolation');
  const missing = parse(objection!.missingRights!);
  expect(missing).toEqual(needs);

  const wider = allowing([nodes, ...(missing.permissions.cluster ?? [])], {
    clusterObjects: missing.clusterObjects,
  });
  expect((await preview(bundles, [existing, wider])).objection).toBeUndefined();
});

test('an upgrade that asks for more is refused for just the extra rules', async () => {
  const bundles = [
    bundle('shop', '1.0.0', { clusterRules: [nodes] }),
    bundle('shop', '2.0.0', { replaces: '1.0.0', clusterRules: [rule('nodes', 'get', 'delete')] }),
  ];
  const running = installed(1, RUNNING, { origin: undefined });
  const { objection } = await preview(bundles, [running, allowing([nodes])]);
  expect(parse(objection!.missingRights!)).toEqual(needsCluster(rule('nodes', 'delete')));
});
