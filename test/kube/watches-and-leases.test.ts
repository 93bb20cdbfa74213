import { once } from 'node:events';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { Informer } from '../../src/kube/informer.ts';
import { whileLeading } from '../../src/kube/leader.ts';
import { matchesLabels } from '../../src/meta/selector.ts';
import { ConfigMaps, crdOf, Crds, gate, kindOf, objectOf, recordingLog, useCluster } from './fixtures.ts';

const setUp = useCluster();
const isWatch = (request) => request.isWatch;
const isList = (request) => request.query.has('limit');
const EXPIRED = {
  status: 200,
  body: `${JSON.stringify({ type: 'ERROR', object: { code: 410, reason: 'Expired', message: 'too old' } })}\n`,
};

function inform({ client, namespace }, options = {}, resource = ConfigMaps) {
  const { log, lines } = recordingLog();
  const informer = new Informer(client, resource, {
    log,
    namespace,
    backoff: { initial: 10, max: 100 },
    ...options,
  });
  const changes = [];
  informer.onChange((current, previous) =>
    changes.push(`${current ? (previous ? '~' : '+') : '-'}${(current ?? previous).metadata.name}`),
  );
  const controller = new AbortController();
  const running = informer.run(controller.signal);
  onTestFinished(() => (controller.abort(), running));
  return { informer, changes, lines };
}

describe('informer', () => {
  test('lists in pages, then follows changes in its indexes', async () => {
    const cluster = await setUp();
    const { admin, proxy, namespace, configMap } = cluster;
    for (const name of 'abc') await admin.apply(ConfigMaps, configMap(name, { colour: 'red', bulk: 'x' }));
    const { informer, changes } = inform(cluster, {
      pageSize: 2,
      transform: (object) => ({ ...object, data: { colour: object.data.colour } }),
      indexes: { colour: ({ data }) => [data.colour] },
    });
    await informer.synced;
    expect(proxy.requests.filter(isList)).toHaveLength(2);

    await admin.apply(ConfigMaps, configMap('a', { colour: 'blü', bulk: 'é'.repeat(400_000) }));
    await admin.delete(ConfigMaps, { name: 'b', namespace });
    await expect.poll(() => changes).toEqual(['+a', '+b', '+c', '~a', '-b']);
    expect(informer.byIndex('colour', 'red')).toEqual([informer.get({ name: 'c', namespace })]);
    expect(informer.byIndex('colour', 'blü').map(({ data }) => data)).toEqual([{ colour: 'blü' }]);
    expect([informer.inNamespace(namespace).length, informer.inNamespace('other').length]).toEqual([2, 0]);
  });

  test('catches up on demand past a silent watch and a list that fails, and then watches again', async () => {
    const cluster = await setUp();
    const { informer, changes } = inform(cluster);
    await expect.poll(cluster.proxy.openWatches).toBe(1);
    cluster.proxy.stallWatches();
    cluster.proxy.inject(isList, { status: 500 }, 1);
    await cluster.admin.apply(ConfigMaps, cluster.configMap('a'));
    await informer.catchUp();
    expect(changes).toEqual(['+a']);

    await cluster.admin.apply(ConfigMaps, cluster.configMap('b'));
    await expect.poll(() => changes).toEqual(['+a', '+b']);
  });

  test.each([
    ['a reset', (proxy) => proxy.resetWatches()],
    ['a silent connection', (proxy) => proxy.stallWatches()],
    ['an ordinary end', (proxy) => vi.waitUntil(() => proxy.requests.filter(isWatch).length > 2, 30_000)],
    [
      '429s',
      (proxy) => (
        proxy.inject(isWatch, { status: 429, headers: { 'retry-after': '0' } }, 8),
        proxy.resetWatches()
      ),
    ],
    [
      'half an event',
      (proxy) => (proxy.inject(isWatch, { status: 200, body: '{"type":"ADD' }, 1), proxy.resetWatches()),
    ],
  ])('goes on after %s without listing again', async (_, disturb) => {
    const cluster = await setUp();
    const { informer, changes } = inform(cluster, { watchSeconds: 1 });
    await cluster.admin.apply(ConfigMaps, cluster.configMap('a'));
    await expect.poll(() => changes.length > 0 && cluster.proxy.openWatches()).toBe(1);
    await disturb(cluster.proxy);
    await cluster.admin.apply(ConfigMaps, cluster.configMap('b'));
    await expect.poll(() => changes).toEqual(['+a', '+b']);
    await expect.poll(() => informer.lastError).toBeUndefined();
    expect(cluster.proxy.requests.filter(isList)).toHaveLength(1);
  });

  test('after a 410, lists again and reports only the differences', async () => {
    const cluster = await setUp();
    const { admin, proxy, namespace, configMap } = cluster;
    for (const name of ['changed', 'gone', 'reborn', 'same']) await admin.apply(ConfigMaps, configMap(name));
    const { informer, changes } = inform(cluster);
    await expect.poll(proxy.openWatches).toBe(1);
    changes.length = 0;

    proxy.stallWatches();
    await admin.apply(ConfigMaps, configMap('changed', { x: '1' }));
    for (const name of ['gone', 'reborn']) await admin.delete(ConfigMaps, { name, namespace });
    for (const name of ['new', 'reborn']) await admin.apply(ConfigMaps, configMap(name));
    proxy.inject(isWatch, EXPIRED, 1);
    proxy.resetWatches();
    await expect.poll(() => changes.toSorted()).toEqual(['+new', '-gone', '~changed', '~reborn']);
    expect(new Set(informer.list())).toEqual(new Set(await admin.list(ConfigMaps, { namespace })));
  });

  test('waits for a kind to be served, and empties when it no longer is', async () => {
    const cluster = await setUp();
    const { admin, proxy, namespace, install } = cluster;
    const widgets = kindOf('late.example.com/v1', 'Widget', 'widgets');
    const { informer, changes, lines } = inform(cluster, {}, widgets);
    await expect.poll(() => proxy.requests.length).toBeGreaterThan(3);
    expect(informer.lastError.status).toBe(404);
    expect(lines.filter(({ level }) => level >= 40)).toHaveLength(1);

    const crd = crdOf('late.example.com');
    await install(crd);
    await admin.apply(widgets, objectOf(widgets, { name: 'w', namespace }));
    await informer.synced;
    await expect.poll(() => changes.length > 0 && proxy.openWatches()).toBe(1);

    proxy.stallWatches();
    await admin.delete(Crds, crd.metadata);
    await expect.poll(() => admin.list(widgets).catch((error) => error.status)).toBe(404);
    proxy.resetWatches();
    await expect.poll(() => changes).toEqual(['+w', '-w']);
  });

  test('outlives a listener, an index and a transform that throw', async () => {
    const cluster = await setUp();
    const fail = () => JSON.parse('{');
    const { informer, changes, lines } = inform(cluster, { transform: fail, indexes: { broken: fail } });
    informer.onChange(fail);
    for (const name of 'ab') await cluster.admin.apply(ConfigMaps, cluster.configMap(name));
    await expect.poll(() => changes).toEqual(['+a', '+b']);
    expect(new Set(lines.map(({ msg }) => msg))).toEqual(
      new Set(['transform failed', 'index broken failed', 'listener failed']),
    );
  });

  test('shows our writes and deletions at once, and once only', async () => {
    const cluster = await setUp();
    const { admin, client, proxy, configMap } = cluster;
    const watch = gate();
    proxy.inject(isWatch, { after: watch.opened }, 1);
    const { informer, changes } = inform(cluster, { metadataOnly: true, labelSelector: 'ours' });
    await informer.synced;
    const write = (name, data?, metadata: any = { labels: { ours: '' } }) =>
      client.apply(ConfigMaps, configMap(name, data, metadata));

    await write('a', { x: '1' });
    const a = await write('a', { x: '2' });
    expect(informer.get(a.metadata)).toEqual(objectOf(ConfigMaps, a.metadata));
    await write('unselected', {}, {});
    await write('elsewhere', {}, { namespace: 'default', labels: { ours: '' } });
    await client.apply(ConfigMaps, configMap('tried', {}, { labels: { ours: '' } }), { dryRun: true });
    for (const object of [
      await write('gone'),
      await write('held', {}, { labels: { ours: '' }, finalizers: ['a.io/x'] }),
    ])
      await client.delete(ConfigMaps, object.metadata);
    await write('a', { x: '2' }, {});
    expect(changes.splice(0)).toEqual(['+a', '~a', '+gone', '+held', '-gone', '~held', '-a']);
    expect(informer.get(configMap('held').metadata).metadata.deletionTimestamp).toBeDefined();

    watch.open();
    await admin.apply(ConfigMaps, configMap('last', {}, { labels: { ours: '' } }));
    await expect.poll(() => changes).toEqual(['+last']);
  });

  test('with onActivity it reports changes, and keeps nothing', async () => {
    const cluster = await setUp();
    let activity = 0;
    const { informer } = inform(cluster, { metadataOnly: true, onActivity: () => activity++ });
    await informer.synced;
    const before = activity;
    await cluster.admin.apply(ConfigMaps, cluster.configMap('a'));
    await expect.poll(() => activity).toBeGreaterThan(before);
    expect(informer.list()).toEqual([]);
  });

  test('reads label selectors as the server does', async () => {
    const { admin, namespace, configMap } = await setUp();
    const labelSets = [{}, { a: '' }, { a: '1' }, { a: '7', 'x.io/in': 'b' }, { 'x.io/in': 'c' }];
    for (const [i, labels] of labelSets.entries())
      await admin.create(ConfigMaps, configMap(`m${i}`, {}, { labels }));
    const all = await admin.list(ConfigMaps, { namespace });
    const selectors = [
      '',
      'a',
      '!a',
      'a=',
      'a=1',
      'a == 1',
      'a!=1',
      'a>1',
      'a<7',
      'a in (1, 7),!x.io/in',
      'x.io/in',
      'x.io/in notin (b,c), a',
      'constructor',
    ];
    for (const labelSelector of selectors) {
      const selected = all.filter(({ metadata }) => matchesLabels(labelSelector, metadata.labels));
      expect(selected, labelSelector).toEqual(await admin.list(ConfigMaps, { namespace, labelSelector }));
    }
  });
});

describe('leader election', () => {
  const Leases = kindOf('coordination.k8s.io/v1', 'Lease', 'leases');
  // Longer than a test may run, so that nothing here passes because a lease expired.
  const PATIENT = { lease: 600_000, renewDeadline: 300_000, retry: 50 };

  function campaign(client, namespace, identity, { durations = PATIENT, drained = Promise.resolve() } = {}) {
    const { log, lines } = recordingLog();
    const shutdown = new AbortController();
    const leading = gate();
    const election = {
      client: client.withSignal(shutdown.signal),
      lease: { name: 'lock', namespace },
      identity,
      log,
      signal: shutdown.signal,
      durations,
    };
    const ended = whileLeading(election, async (signal) => {
      leading.open(signal);
      await once(signal, 'abort');
      await drained;
    }).catch((error) => error);
    onTestFinished(() => shutdown.abort());
    return {
      leading: leading.opened,
      ended,
      stop: () => shutdown.abort(),
      messages: () => lines.map(({ msg }) => msg),
    };
  }
  const leaseOf = (namespace, spec) => objectOf(Leases, { name: 'lock', namespace }, { spec });
  const specOf = async ({ admin, namespace }) => (await admin.get(Leases, { name: 'lock', namespace })).spec;

  test('a leader renews while it drains, and then hands over', async () => {
    const cluster = await setUp();
    const drain = gate();
    const first = campaign(cluster.client, cluster.namespace, 'first', { drained: drain.opened });
    const signal = await first.leading;
    const second = campaign(cluster.admin, cluster.namespace, 'second');
    await expect.poll(second.messages).toEqual(['waiting for the lease, which first holds']);

    first.stop();
    expect(signal.aborted).toBe(true);
    const writes = () => cluster.proxy.requests.filter(({ method }) => method === 'PUT').length;
    const before = writes();
    await expect.poll(writes).toBeGreaterThan(before + 2);
    expect(await specOf(cluster)).toMatchObject({ holderIdentity: 'first', leaseTransitions: 0 });

    drain.open();
    expect(await first.ended).toBeUndefined();
    await second.leading;
    expect(await specOf(cluster)).toMatchObject({ holderIdentity: 'second', leaseTransitions: 1 });
    expect([cluster.client, cluster.admin].map((client) => client.hadOutageWithin(600_000))).toEqual([
      false,
      true,
    ]);
  });

  test('a replacement takes its own lease at once, and a standby stops without leading', async () => {
    const { admin, namespace } = await setUp();
    await admin.create(
      Leases,
      leaseOf(namespace, {
        holderIdentity: 'me',
        leaseDurationSeconds: 600,
        renewTime: '2001-01-01T00:00:00.000000Z',
      }),
    );
    const standby = campaign(admin, namespace, 'standby');
    await expect.poll(standby.messages).toEqual(['waiting for the lease, which me holds']);
    expect((await campaign(admin, namespace, 'me').leading).aborted).toBe(false);
    standby.stop();
    expect(await standby.ended).toBeUndefined();
    expect(standby.messages()).toHaveLength(1);
  });

  test('a leader that is cut off stops before its successor starts', async () => {
    const { admin, client, proxy, namespace } = await setUp();
    const durations = { lease: 4000, renewDeadline: 3000, retry: 50 };
    const first = campaign(client, namespace, 'first', { durations });
    const signal = await first.leading;
    proxy.inject(() => true, 'hang');
    await campaign(admin, namespace, 'second').leading;
    expect(signal.aborted).toBe(true);
    expect(await first.ended).toMatchObject({ message: expect.stringMatching(/^lost the lease/) });
  });

  test('a leader rides out errors and edits, but yields to another holder', async () => {
    const cluster = await setUp();
    const { admin, client, proxy, namespace } = cluster;
    const leader = campaign(client, namespace, 'leader');
    const signal = await leader.leading;
    for (const fault of [{ status: 500 }, 'lose-reply', 'reset'])
      proxy.inject(({ method }) => method === 'PUT', fault, 2);
    await admin.patch(Leases, { name: 'lock', namespace }, { metadata: { labels: { edited: 'yes' } } });
    await expect
      .poll(() => proxy.requests.filter(({ method }) => method === 'PUT').length)
      .toBeGreaterThan(10);
    expect(signal.aborted).toBe(false);

    await admin.patch(Leases, { name: 'lock', namespace }, { spec: { holderIdentity: 'usurper' } });
    expect((await leader.ended).message).toBe(`lost the lease ${namespace}/lock: usurper holds it now`);
    expect((await specOf(cluster)).holderIdentity).toBe('usurper');
  });

  test('a leader that wakes past its deadline writes nothing, even before its timers run', async () => {
    const { admin, client, namespace, configMap } = await setUp();
    const leader = campaign(client, namespace, 'leader');
    const fenced = admin.withSignal(await leader.leading);
    // Already accepted by the client, and still waiting for its turn.
    const write = fenced.create(ConfigMaps, configMap('late'));
    const clock = vi.spyOn(performance, 'now').mockReturnValue(performance.now() + PATIENT.renewDeadline);
    onTestFinished(() => clock.mockRestore());
    await expect(write).rejects.toMatchObject({ name: 'AbortError' });
    expect(await leader.ended).toMatchObject({ message: expect.stringMatching(/^lost the lease/) });
    expect(await admin.list(ConfigMaps, { namespace })).toEqual([]);
  });

  test('a failure of the work releases the lease, and is passed on', async () => {
    const cluster = await setUp();
    const { client, namespace } = cluster;
    const election = {
      client,
      lease: { name: 'lock', namespace },
      identity: 'me',
      log: recordingLog().log,
      signal: new AbortController().signal,
    };
    await expect(whileLeading(election, () => Promise.reject(new Error('broken')))).rejects.toThrow('broken');
    expect(await specOf(cluster)).not.toHaveProperty('holderIdentity');
  });
});
