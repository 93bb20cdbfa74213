// Two teams serve themselves from a real catalog, with nothing but kubectl and the permissions that their policies give.
import { existsSync } from 'node:fs';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { packagePath } from '../../src/package.ts';
import { useCluster } from '../support/cluster.ts';
import { ANYTHING, memberOf, teamPolicy } from '../support/policies.ts';
import { catalogSource, namespace } from '../support/team.ts';

const corpus = packagePath('../shared/corpus');
const cluster = useCluster({ catalogRoot: corpus, admissionWebhooks: false });

const subscription = (name, channel?) => ({
  apiVersion: 'operators.coreos.com/v1alpha1',
  kind: 'Subscription',
  metadata: { name },
  spec: { name, channel, source: 'community', sourceNamespace: 'olm' },
});

test.skipIf(!existsSync(corpus))(
  'teams subscribe within their limits, and the platform team widens one',
  async () => {
    const limits = { catalogs: ['olm/community'], maxOperators: 5 };
    await cluster.in('olm').apply(catalogSource('community', 'operators'));
    for (const team of ['payments', 'search'])
      await cluster.apply(teamPolicy(team, limits), namespace(team, { team }));
    const [payments, search] = ['payments', 'search'].map((team) => memberOf(cluster, team));
    const becomesReady = async (member, name) =>
      expect(
        (await member.kubectl(['wait', '--for=condition=Ready', `subscription/${name}`, '--timeout=90s']))
          .stderr,
      ).toBe('');

    await expect
      .poll(() => payments.apply(subscription('etcd', 'singlenamespace-alpha')))
      .toMatchObject({ exitCode: 0 });
    await expect.poll(() => search.apply(subscription('prometheus'))).toMatchObject({ exitCode: 0 });
    await becomesReady(payments, 'etcd');
    await becomesReady(search, 'prometheus');

    for (const args of [
      ['get', 'subscriptions'],
      ['get', 'csv'],
      ['get', 'availableoperators'],
      ['delete', 'subscription/prometheus'],
    ]) {
      expect((await payments.kubectl([...args, '--namespace=search'])).stderr).toMatch(/Forbidden/);
    }
    expect((await search.kubectl(['get', 'subscriptions', '--all-namespaces'])).stderr).toMatch(/Forbidden/);

    await payments.apply(subscription('redis-operator'));
    const readiness = [
      'get',
      'subscription/redis-operator',
      '-o=jsonpath={.status.conditions[?(@.type=="Ready")].message}',
    ];
    await expect
      .poll(async () => (await payments.kubectl(readiness)).stdout)
      .toMatch(/beyond TeamPolicy payments.*spec\.permissions\.cluster: \[\{/);
    const { stdout: message } = await payments.kubectl(readiness);
    console.log(message);

    const [, command] = /kubectl (.*)$/.exec(message)!;
    const { permissions } = parse((await payments.kubectl(command.replaceAll("'", '').split(' '))).stdout);
    await cluster.apply(
      teamPolicy('payments', { ...limits, permissions: { ...permissions, namespaced: ANYTHING } }),
    );
    await becomesReady(payments, 'redis-operator');
  },
);
