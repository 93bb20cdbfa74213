// Teams that come, install, upgrade, uninstall and go, each under a new name, so that whatever is kept by name would pile up.
import { setTimeout } from 'node:timers/promises';
import { subscriptions } from '../../src/api/subscription.ts';
import { teamPolicies } from '../../src/api/team-policy.ts';
import { crds, namespaces } from '../../src/meta/builtin.ts';
import { crdNameOf } from '../../test/support/bundles.ts';
import { until } from './stage.js';

const SAMPLES = 6;
const LANES = 2;
const ANYTHING = [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }];

/** `crews` are the operators of each team. Prints the manager's mean resident memory in each sixth of the time. */
export async function churn({ minutes, crews, install, upgrade }, { client, create, addTeam }, manager) {
  const spec = {
    namespaceSelector: { matchLabels: { churn: 'true' } },
    permissions: { namespaced: ANYTHING },
  };
  await create(teamPolicies, { name: 'churn' }, { spec });

  async function visit(turn, crew) {
    const namespace = `churn-${turn}`;
    const operators = crew.map(({ name }) => ({ name, namespace }));
    await (turn % 2
      ? addTeam(namespace)
      : create(namespaces, { name: namespace, labels: { churn: 'true' } }));
    await install(operators);
    await upgrade(operators);
    for (const one of operators)
      await client.patch(subscriptions, one, { spec: { deletionPolicy: 'Purge' } });
    const present = () => client.list(subscriptions, { namespace, metadataOnly: true });
    await until(async () => (await present()).every(({ metadata }) => metadata.finalizers), 50);
    for (const one of operators) await client.delete(subscriptions, one);
    await until(async () => (await present()).length === 0, 50);
    await client.delete(namespaces, { name: namespace });
    for (const { name } of operators)
      await until(async () => !(await client.get(crds, { name: crdNameOf(name) })), 50);
  }

  let visits = 0;
  const end = Date.now() + minutes * 60_000;
  // Each lane has its own operators, since a purge waits for all who share a CRD.
  async function keepVisiting(lane) {
    const own = crews.filter((_, at) => at % LANES === lane);
    for (let turn = 0; Date.now() < end; turn++) await visit(visits++, own[turn % own.length]);
  }
  async function report() {
    for (let sample = 1; sample <= SAMPLES; sample++) {
      const sizes = [];
      while (sizes.length < (minutes * 60) / SAMPLES)
        sizes.push(await setTimeout(1000).then(() => manager.memory('VmRSS')));
      const mean = sizes.reduce((sum, size) => sum + size) / sizes.length;
      console.log(`minute ${(sample * minutes) / SAMPLES}: ${visits} teams so far, ${mean.toFixed(1)} MiB`);
    }
  }
  await Promise.all([report(), ...Array.from({ length: LANES }, (_, lane) => keepVisiting(lane))]);
}
