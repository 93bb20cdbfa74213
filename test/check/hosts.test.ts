import { expect, test } from 'vitest';
import { hostUsesOf, hostViolations } from '../../src/check/policy/hosts.ts';
import { lapsedPolicy } from '../../src/check/policy/lapse.ts';
import { rule } from '../support/bundles.ts';

const object = (apiVersion, kind, body): any => ({
  apiVersion,
  kind,
  metadata: { name: 'op', namespace: 'team' },
  ...body,
});
const workload = (pod = {}, container = {}, annotations = {}) => {
  const containers = [
    { name: 'main', image: 'op:1', envFrom: [{ configMapRef: { name: 'op' } }], ...container },
  ];
  return object('apps/v1', 'Deployment', {
    spec: { template: { metadata: { annotations }, spec: { containers, ...pod } } },
  });
};
const secured = (securityContext) => workload({}, { securityContext });
const script = (run) => object('v1', 'ConfigMap', { data: { run } });
const service = (spec) => object('v1', 'Service', { spec });
const access = (objects, published) =>
  [...new Set(hostUsesOf(objects, published).flatMap((use) => use.access))].join();
const APPARMOR = 'container.apparmor.security.beta.kubernetes.io/main';
const probed = { livenessProbe: { httpGet: { host: '127.0.0.1', port: 80 } } };

test.each([
  ['hostPath', workload({ volumes: [{ hostPath: { path: '/data' } }] })],
  ['hostIPC,hostNetwork,hostPID', workload({ hostNetwork: true, HOSTPID: true, hostIPC: 'true' })],
  ['hostPort', workload({}, { ports: [{ hostPort: 80 }] })],
  ['privileged', workload({ containers: null, initContainers: [{ securityContext: { privileged: true } }] })],
  ['hostProcess', secured({ windowsOptions: { hostProcess: true } })],
  ['capability SYS_ADMIN', secured({ capabilities: { add: ['CHOWN', 'SYS_ADMIN'], drop: ['ALL'] } })],
  ['procMount Unmasked', secured({ procMount: 'Unmasked' })],
  ['seLinuxOptions spc_t', secured({ seLinuxOptions: { type: 'spc_t', level: 's0' } })],
  ['seccompProfile Unconfined', secured({ seccompProfile: { type: 'Unconfined' } })],
  ['appArmorProfile unconfined', workload({}, {}, { [APPARMOR]: 'unconfined' })],
  ['sysctl kernel.msgmax', workload({ securityContext: { sysctls: [{ name: 'kernel.msgmax' }] } })],
  ['a host in a probe or a hook', workload({}, probed)],
  ['externalIPs', service({ externalIPs: ['192.0.2.1'] })],
  ['', service({ externalIPs: [], type: 'NodePort' })],
  [
    '',
    workload(
      { hostNetwork: false },
      { ports: [{ hostPort: 0 }] },
      { [APPARMOR]: 'runtime/default', privileged: 'yes' },
    ),
  ],
  ['', secured({ privileged: false, runAsUser: 0, seccompProfile: { type: 'RuntimeDefault' } })],
  ['', object('v1', 'ConfigMap', { data: { hostPath: '/data' } })],
])('what a team adds or ships has "%s" (%#)', (expected, shaped) => {
  expect(access([shaped], [workload(), service({})])).toBe(expected);
  expect(access([shaped], [])).toBe(expected);
  expect(access([shaped], [shaped])).toBe('');
});

const agent = { hostPID: true };

test.each([
  ['its placement', [workload({ ...agent, tolerations: [{}] }, { resources: {} }), script('a')], ''],
  ['its image', [workload(agent, { image: 'mine' }), script('a')], 'hostPID'],
  ['a ConfigMap that it reads', [workload(agent), script('b')], 'hostPID'],
  ['its image, and dropping the access', [workload({}, { image: 'mine' }), script('a')], ''],
  ['the ConfigMap, and dropping the access', [workload(), script('b')], 'hostPID'],
])('in a pod that was published with host access, changing %s', (_, objects, expected) => {
  expect(access(objects, [workload(agent), script('a')])).toBe(expected);
});

test('a pod whose published probe names a host can still be configured', () => {
  expect(access([workload({}, { ...probed, env: [{ name: 'A' }] })], [workload({}, probed)])).toBe('');
});

const create = (group, resource) => ({ apiGroups: [group], resources: [resource], verbs: ['create'] });
const allowing = (...namespaced) => ({ spec: { permissions: { namespaced } } });
const [pod, exposed] = [workload(agent), service({ externalIPs: ['192.0.2.1'] })];

test.each([
  ['nothing', pod, allowing(), undefined, false],
  ['creating pods', pod, allowing(create('', 'pods')), undefined, true],
  ['creating its kind', pod, allowing(create('apps', 'deployments')), undefined, true],
  ['creating Services', pod, allowing(create('', 'services')), undefined, false],
  ['the privileged label', pod, allowing(), 'privileged', true],
  ['the baseline label', pod, allowing(), 'baseline', false],
  ['a label that the team could set', pod, allowing(rule('namespaces', 'patch')), 'privileged', false],
  ['the label, once the policy has lapsed', pod, lapsedPolicy(['gone'], 'team'), 'privileged', false],
  ['creating Services, for a Service', exposed, allowing(create('', 'services')), undefined, true],
  ['pods and the label, for a Service', exposed, allowing(create('', 'pods')), 'privileged', false],
])('with %s', (_, shaped, policy, level, isAllowed) => {
  const judging: any = {
    policy,
    hostUses: hostUsesOf([shaped], []),
    scope: { namespace: 'team' },
    allowances: [],
    isTeams: () => true,
    podSecurityOf: () => level,
    resourceOf: ({ apiVersion, kind }) => ({ apiVersion, plural: `${kind.toLowerCase()}s` }),
  };
  expect(hostViolations(judging).length === 0).toBe(isAllowed);
});
