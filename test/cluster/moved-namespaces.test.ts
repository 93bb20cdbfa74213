// The webhook converts `size` in v1 to `capacity` in v2, which is the storage version unless a test says otherwise.
import { describe, expect, test } from 'vitest';
import { issue } from '../../src/apply/generated/ca.ts';
import { bundle, crdNameOf, widget, widgetCrd } from '../support/bundles.ts';
import { useCluster } from '../support/cluster.ts';
import { governedTeam, teamPolicy } from '../support/policies.ts';
import { namespace, operatorGroup } from '../support/team.ts';
import { serveWebhooks, webhooksFor } from '../support/webhook-server.ts';

const cluster = useCluster();

const v1 = { size: { type: 'integer' } };
const v2 = { capacity: { type: 'integer' } };
const REFUSED = /another team's webhook/;

const liveCrd = (pkg) => cluster.get('CustomResourceDefinition', crdNameOf(pkg));
const converter = async (pkg) => (await liveCrd(pkg)).spec.conversion.webhook?.clientConfig.service.namespace;

/** A team with two namespaces, and a policy for the team that gets the second. */
async function withSecondNamespace(pkg, releases) {
  const team = await governedTeam(cluster, pkg, releases);
  const name = `${pkg}-second`;
  await cluster.apply(teamPolicy(`${pkg}-next`), namespace(name, { team: pkg }));
  const moveTo = (value) => cluster.patch('Namespace', name, { metadata: { labels: { team: value } } });
  return { team, name, second: cluster.in(name), moveTo };
}

/** A ConversionWebhook in a CSV needs all namespaces, so an operator for one team brings its own Service and certificate. */
async function ownWebhook(pkg) {
  const [name, { containerPort: port }] = [`${pkg}-service`, webhooksFor(pkg).conversion];
  const { authority, certificate, key } = await issue(
    [`${name}.${pkg}.svc`],
    new Date(Date.now() + 86_400_000),
  );
  const stringData = { 'tls.crt': certificate, 'tls.key': key };
  const clientConfig = {
    service: { name, namespace: 'system', port, path: '/convert' },
    caBundle: btoa(authority),
  };
  return {
    objects: [
      { apiVersion: 'v1', kind: 'Service', metadata: { name }, spec: { ports: [{ port }] } },
      { apiVersion: 'v1', kind: 'Secret', metadata: { name: `${name}-cert` }, stringData },
    ],
    conversion: { strategy: 'Webhook', webhook: { conversionReviewVersions: ['v1'], clientConfig } },
  };
}

async function deletePolicy(team, pkg) {
  await cluster.delete('TeamPolicy', pkg);
  await expect
    .poll(async () => (await team.condition(pkg, 'PolicyViolated'))?.message)
    .toMatch(/No TeamPolicy/);
}

test.concurrent(
  "a namespace that goes to another team is closed even after the first team's policy has gone",
  async () => {
    const webhookdefinitions = [webhooksFor('dissolved').validating];
    const { team, name, moveTo } = await withSecondNamespace('dissolved', [
      bundle('dissolved', '1.0.0', { webhookdefinitions }),
    ]);
    await team.apply(operatorGroup({ targetNamespaces: [team.name, name] }, 'steward-team'));
    await team.install('dissolved', '1.0.0');
    const label = `olm.operatorgroup.uid/${(await team.get('OperatorGroup', 'steward-team')).metadata.uid}`;
    const reach = async () => ({
      webhooks: await cluster.names('Namespace', label),
      permissions: await Promise.all(
        [team.name, name].map((where) => team.can('dissolved', 'get', 'configmaps', where)),
      ),
    });

    await deletePolicy(team, 'dissolved');
    expect(await reach()).toEqual({ webhooks: [team.name, name], permissions: [true, true] });
    await moveTo('dissolved-next');
    await expect.poll(reach).toEqual({ webhooks: [team.name], permissions: [true, false] });
  },
);

describe.concurrent('the conversion webhook of the team that a namespace leaves', () => {
  /** Each namespace has an object, with a field manager for each version. */
  async function converting(pkg, versions = { v1, v2 }) {
    const { objects, conversion } = await ownWebhook(pkg);
    const release = (version, replaces, versions) => {
      const owned = ['v1', 'v2'].map((name) => ({ name: crdNameOf(pkg), kind: 'Widget', version: name }));
      const options = { replaces, objects, customresourcedefinitions: { owned } };
      return bundle(pkg, version, { ...options, crds: [widgetCrd(pkg, versions, { conversion })] });
    };
    const { team, second, moveTo } = await withSecondNamespace(pkg, [release('1.0.0', undefined, versions)]);
    await team.install(pkg, '1.0.0');
    const pod = await serveWebhooks(team, pkg);
    const [older, newer] = ['v1', 'v2'].map((version) => widget(pkg, 'left', {}, version));
    for (const place of [team, second]) {
      await expect
        .poll(() => place.apply({ ...older, spec: { size: 1 } }).catch(String))
        .toMatchObject(older);
      await place.patch(newer, 'left', { metadata: { finalizers: ['example.com/cleanup'] } });
    }
    const writeIn =
      (place, capacity = 9, name = 'left') =>
      () =>
        place.patch(newer, name, { spec: { capacity } }, { dryRun: true }).then(() => 'accepted', String);
    const hasSeen = (capacity) =>
      pod.reviews.some(({ objects }) =>
        objects.some(({ spec }) => (spec?.capacity ?? spec?.size) === capacity),
      );
    const installInSecond = async (version) => {
      const { apiVersion, kind, spec } = await team.get('Subscription', pkg);
      await second.apply({ apiVersion, kind, metadata: { name: pkg }, spec });
      await expect
        .poll(async () => (await second.get('ClusterServiceVersion', `${pkg}.v${version}`))?.status?.phase)
        .toBe('Succeeded');
    };
    return { team, pod, second, moveTo, release, older, newer, writeIn, hasSeen, installInSecond };
  }

  test.each([
    { pkg: 'moved', isPolicyGone: false },
    { pkg: 'deleted', isPolicyGone: true },
  ])(
    'sees no later write there, though the objects can be read and deleted ($pkg)',
    async ({ pkg, isPolicyGone }) => {
      const { team, second, moveTo, older, newer, writeIn, hasSeen } = await converting(pkg);
      if (isPolicyGone) await deletePolicy(team, pkg);
      await moveTo(`${pkg}-next`);
      await expect.poll(writeIn(second)).toMatch(REFUSED);
      let capacity = 100;
      const isLeaked = async () => {
        expect(await writeIn(second, ++capacity)()).toMatch(REFUSED);
        return hasSeen(capacity);
      };
      await expect.poll(isLeaked).toBe(false);
      // An apply that changes nothing would bring a field manager back.
      await expect(second.apply({ ...older, spec: { size: 1 } })).rejects.toThrow(REFUSED);
      expect(await isLeaked()).toBe(false);

      await expect
        .poll(async () => (await second.list('Event')).map(({ reason }) => reason))
        .toContain('FieldManagersCleared');
      expect([await writeIn(team, 7)(), hasSeen(7)]).toEqual(['accepted', true]);
      expect((await second.get(older, 'left')).spec).toEqual({ size: 1 });
      await second.delete(newer, 'left');
      await second.patch(newer, 'left', { metadata: { finalizers: [] } });
      expect(await second.get(newer, 'left')).toBeUndefined();
    },
  );

  test('is no longer called while an install runs there, and both operators keep their objects', async () => {
    const pkg = 'parted';
    const { team, second, moveTo, older, newer, writeIn, hasSeen } = await withOlderObjects(pkg);
    expect(await converter(pkg)).toBe(pkg);
    const kept = [team, second].map((place) => place.get(newer, 'left'));
    const specs = async (objects) => (await Promise.all(objects)).map(({ spec }) => spec);
    expect(await specs(kept)).toEqual([{ capacity: 1 }, { capacity: 1 }]);

    await moveTo('parted-next');
    await expect.poll(() => converter(pkg)).toBeUndefined();
    await expect.poll(writeIn(second)).toBe('accepted');
    expect([await writeIn(second, 5)(), await writeIn(team, 5)(), hasSeen(5)]).toEqual([
      'accepted',
      'accepted',
      false,
    ]);
    expect(await specs([team, second].map((place) => place.get(newer, 'left')))).toEqual(await specs(kept));
    await expect
      .poll(async () => (await team.condition(pkg, 'PolicyViolated'))?.message)
      .toMatch(/objects in namespace parted-second/);
    await team.delete('Deployment', pkg);
    await expect.poll(() => team.names('Deployment')).toEqual([pkg]);

    await second.delete('Subscription', pkg);
    await second.delete('ClusterServiceVersion', `${pkg}.v2.0.0`);
    await expect
      .poll(async () => (await team.condition(pkg, 'PolicyViolated'))?.message)
      .toMatch(/some are stored/);
    await second.patch(newer, 'left', { metadata: { finalizers: [] } });
    await second.delete(newer, 'left');
    await team.runs(pkg, '2.0.0');
    await expect
      .poll(() => team.get(older, 'left').then((found) => found?.spec, String))
      .toEqual({ size: 1 });
  });

  /** Both namespaces run 2.0.0, whose storage version is v2, and have an object that is stored as v1. */
  async function withOlderObjects(pkg) {
    const both = await converting(pkg, { v2, v1 });
    both.team.publish(both.release('2.0.0', '1.0.0', { v1, v2 }));
    await both.team.runs(pkg, '2.0.0');
    await both.installInSecond('2.0.0');
    return both;
  }
  const endOfConversion = async (team) =>
    (await team.events()).find(({ reason }) => reason === 'ConversionEnded')?.message;

  test('keeps the job while it is down, so that the objects can be stored in one version first', async () => {
    const { team, pod, second, moveTo, newer, writeIn } = await withOlderObjects('down');
    pod.stop();
    await moveTo('down-next');
    await expect
      .poll(() => cluster.log().some(({ crd, msg }) => crd === crdNameOf('down') && /waiting/.test(msg)))
      .toBe(true);
    expect(await converter('down')).toBe('down');

    await serveWebhooks(team, 'down');
    await expect.poll(() => endOfConversion(team)).toMatch(/only its storage version.*cluster-wide\.$/);
    await expect.poll(writeIn(second)).toBe('accepted');
    expect((await second.get(newer, 'left')).spec).toEqual({ capacity: 1 });
  });

  test("does not pass the job to the other team's install, though no object is stored", async () => {
    const { team, second, moveTo, newer, installInSecond } = await converting('empty');
    await installInSecond('1.0.0');
    for (const place of [team, second]) {
      await place.patch(newer, 'left', { metadata: { finalizers: [] } });
      await place.delete(newer, 'left');
    }
    await moveTo('empty-next');
    await expect.poll(() => endOfConversion(team)).toBeDefined();
    expect(await converter('empty')).toBeUndefined();
  });

  test("goes on serving the team's other namespaces when its own gets a further policy", async () => {
    const { team, second, writeIn } = await converting('further');
    await cluster.apply(namespace('further-third', { team: 'further' }));
    const creation = () =>
      cluster
        .in('further-third')
        .apply(widget('further', 'new'))
        .then(() => 'accepted', String);
    await expect.poll(creation).toBe('accepted');
    const namespaceSelector = { matchLabels: { 'kubernetes.io/metadata.name': team.name } };
    await cluster.apply(teamPolicy('further-own', { namespaceSelector }));
    await cluster.apply(namespace('further-third', { team: 'further-next' }));
    await expect.poll(writeIn(cluster.in('further-third'), 9, 'new')).toMatch(REFUSED);
    expect(await writeIn(second)()).toBe('accepted');
  });

  test('goes on serving an install there after a mistyped label, which costs no field manager either', async () => {
    const { team, second, moveTo, writeIn, installInSecond } = await converting('typo');
    await installInSecond('1.0.0');
    const places = { 'typo-third': 'nobody', 'typo-fourth': 'typo-next' };
    for (const name of Object.keys(places)) {
      await cluster.apply(namespace(name, { team: 'typo' }));
      await expect
        .poll(() => cluster.in(name).apply(widget('typo', 'left')).catch(String))
        .toMatchObject({ kind: 'Widget' });
    }
    await moveTo('nobody');
    for (const [name, value] of Object.entries(places)) await cluster.apply(namespace(name, { team: value }));

    const managersIn = async (name) =>
      (await cluster.in(name).get(widget('typo', ''), 'left')).metadata.managedFields;
    await expect.poll(() => managersIn('typo-fourth')).toBeUndefined();
    expect(await managersIn('typo-third')).toHaveLength(1);
    expect([await converter('typo'), await writeIn(second)(), await writeIn(team)()]).toEqual([
      'typo',
      'accepted',
      'accepted',
    ]);
  });
});
