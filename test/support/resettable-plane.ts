// A control plane that goes back to its first state, in a fraction of the time that a new one takes to start.
import { deepStrictEqual, ok } from 'node:assert/strict';
import { setTimeout as delay } from 'node:timers/promises';
import { KubeClient } from '../../src/kube/client.ts';
import { loadConnection } from '../../src/kube/config.ts';
import { etcdOf } from '../releases/etcd.ts';
import { startTestControlPlane } from './control-plane.ts';

export type ResettablePlane = Awaited<ReturnType<typeof startResettablePlane>>;

const CONTROLLERS = 'kube-controller-manager';

/** The API server writes these for itself, some of them only after it is ready. */
const API_SERVERS_OWN =
  /^\/registry\/(leases\/kube-system\/apiserver-|configmaps\/kube-system\/(extension-apiserver-|kube-apiserver-)|flowschemas\/|prioritylevelconfigurations\/|servicecidrs\/)/;

const resource = (apiVersion, kind, plural, namespaced = false) => ({ apiVersion, kind, plural, namespaced });
const ADMISSION = 'admissionregistration.k8s.io/v1';
const POLICIES = resource(ADMISSION, 'ValidatingAdmissionPolicy', 'validatingadmissionpolicies');
const BINDINGS = resource(ADMISSION, 'ValidatingAdmissionPolicyBinding', 'validatingadmissionpolicybindings');
const NAMESPACES = resource('v1', 'Namespace', 'namespaces');
const CRDS = resource('apiextensions.k8s.io/v1', 'CustomResourceDefinition', 'customresourcedefinitions');

export async function startResettablePlane() {
  const plane = await startTestControlPlane({ aggregation: true });
  await plane.kill(CONTROLLERS);
  const client: any = await KubeClient.connect(await loadConnection(plane), { fieldManager: 'admin' });
  const etcd = etcdOf(plane);
  const stored = async () =>
    new Map([...(await etcd.readBytes())].filter(([key]) => !API_SERVERS_OWN.test(key)));
  const groups = async () => (await client.getPath('/apis')).groups.map(({ name }) => name).toSorted();

  await until(() => client.getPath('/api/v1/namespaces/default/services/kubernetes'));
  for (const name of ['kube-system', 'kube-public', 'kube-node-lease'])
    await until(() => client.getPath(`/api/v1/namespaces/${name}`));
  const snapshot = async (crds?: string) => ({ crds, stored: await stored(), groups: await groups() });
  const empty = await snapshot();
  let baseline = empty;

  /** Writes to etcd, where no finalizer or webhook can hold up a deletion. The API server follows by its watches. */
  async function restore() {
    const now = await stored();
    await Promise.all([...now.keys()].filter((key) => !baseline.stored.has(key)).map(etcd.delete));
    for (const [key, value] of baseline.stored) if (!now.get(key)?.equals(value)) await etcd.put(key, value);
    await untilPoliciesAreReloaded(client);
    await until(async () => deepStrictEqual(await groups(), baseline.groups));
    await until(async () => deepStrictEqual([...(await stored()).keys()], [...baseline.stored.keys()]));
  }

  async function install(crds: string) {
    const { exitCode, stderr } = await plane.kubectl(['apply', '--server-side', '-f', crds]);
    if (exitCode !== 0) throw new Error(stderr);
    for (const { spec } of await client.list(CRDS)) {
      const path = `/apis/${spec.group}/${spec.versions.find(({ served }) => served).name}`;
      await until(async () =>
        ok((await client.getPath(path)).resources.some(({ name }) => name === spec.names.plural)),
      );
    }
    // Unless the CRDs are backdated, a manager orphans dependents in place of the garbage collector for 45 seconds.
    for (const [key, value] of await stored()) {
      if (!key.includes(`/${CRDS.plural}/`)) continue;
      const crd = JSON.parse(String(value));
      crd.metadata.creationTimestamp = '2000-01-01T00:00:00Z';
      await etcd.put(key, JSON.stringify(crd));
    }
  }

  return {
    /** The garbage collector starts last, so that it knows the CRDs at once and not after 30 seconds. */
    async prepare(crds?: string) {
      if (baseline.crds && baseline.crds !== crds) {
        baseline = empty;
        await restore();
      }
      if (crds && !baseline.crds) {
        await install(crds);
        baseline = await snapshot(crds);
      }
      await plane.restart(CONTROLLERS);
      const { server, kubeconfig, managerKubeconfig, kubectlProgram } = plane;
      return { server, kubeconfig, managerKubeconfig, kubectlProgram };
    },

    /** The CRDs stay, since the next file most likely asks for them too. */
    async reset() {
      await plane.kill(CONTROLLERS);
      await restore();
    },

    async stop() {
      etcd.close();
      client.close();
      await plane.stop();
    },
  };
}

/** The API server reloads admission policies once a second. When a new one is in force, the deleted ones are not. */
async function untilPoliciesAreReloaded(client) {
  const name = `reset-${Date.now()}`;
  const object = ({ apiVersion, kind }, spec?) => ({ apiVersion, kind, metadata: { name }, spec });
  const rule = { apiGroups: [''], apiVersions: ['v1'], resources: ['namespaces'], operations: ['CREATE'] };
  const policy = object(POLICIES, {
    matchConstraints: { resourceRules: [rule] },
    validations: [{ expression: `object.metadata.name != '${name}'` }],
  });
  await client.create(POLICIES, policy);
  await client.create(BINDINGS, object(BINDINGS, { policyName: name, validationActions: ['Deny'] }));
  await until(async () => {
    const answer = await client
      .create(NAMESPACES, object(NAMESPACES), { dryRun: true })
      .catch((error) => error);
    ok(answer.message?.includes(`ValidatingAdmissionPolicy '${name}'`));
  });
  await client.delete(BINDINGS, { name });
  await client.delete(POLICIES, { name });
}

/** Vitest's `vi.waitFor` cannot be imported in the main process. */
async function until(check: () => Promise<unknown>) {
  const deadline = performance.now() + 30_000;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (performance.now() > deadline) throw error;
    }
    await delay(50);
  }
}
