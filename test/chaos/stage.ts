// A cluster with its managers, catalogs and teams, and what the teams' moves do to it.
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { vi } from 'vitest';
import { KubeClient } from '../../src/kube/client.ts';
import { loadConnection } from '../../src/kube/config.ts';
import { crdNameOf, widget, writeBundle } from '../support/bundles.ts';
import { CRDS } from '../support/cluster.ts';
import { startTestControlPlane } from '../support/control-plane.ts';
import { objectsIn } from '../support/objects.ts';
import { teamPolicy } from '../support/policies.ts';
import { catalogSource, namespace, operatorGroup } from '../support/team.ts';
import { keepWatch } from './invariants.ts';
import { ownersOf, VOLUME_CRD } from './operators.ts';
import { ALLOWED, configOf, extensibleOf, folderCatalog, PACKAGES, versionOf } from './packages.ts';
import { playPods } from './pods.ts';
import { isWrite, startReplica } from './replica.ts';
import { runSecondWriter } from './second-writer.ts';
import { annexOf, TEAMS } from './story.ts';

/** Longer than any delay by which the manager folds writes together. */
const QUIET_MS = 2000;

/** For what users do, while the API server may be away. */
export const insist = (act) => vi.waitFor(act, { timeout: 120_000, interval: 200 });

export const policyOf = (team) => teamPolicy(team, { permissions: ALLOWED });

/** The usual test cluster will not do, since its pods start at once. */
async function startBareCluster() {
  const plane = await startTestControlPlane({ admissionWebhooks: false, aggregation: true });
  const client = await KubeClient.connect(await loadConnection(plane), { fieldManager: 'admin' });
  const catalogRoot = join(plane.folder, 'catalogs');
  mkdirSync(catalogRoot);
  return { ...plane, ...objectsIn(client), client, catalogRoot, in: (name) => objectsIn(client, name) };
}

export async function openStage({ image, program, replicas: names, seed, hasSlowPods }) {
  const cluster = await startBareCluster();
  const pods = playPods(cluster.client, hasSlowPods ? seed : undefined);
  await cluster.kubectl(['apply', '--server-side', '-f', CRDS]);
  await cluster.apply(VOLUME_CRD);
  await cluster.kubectl(['wait', '--for=condition=Established', 'crd', '--all']);
  for (const release of folderCatalog()) writeBundle(join(cluster.catalogRoot, 'folder'), release);

  const catalogs = {
    folder: catalogSource('folder', 'folder'),
    image: { ...catalogSource('image', ''), spec: { sourceType: 'grpc', image } },
  };
  await cluster.apply(namespace('olm'), ...TEAMS.map(policyOf));
  await cluster.in('olm').apply(catalogs.folder, catalogs.image);

  const watch = keepWatch(cluster);
  const replicas = await Promise.all(
    names.map((name) => startReplica(name, cluster, { program, onViolation: watch.report })),
  );
  const writes = { count: 0, last: 0 };
  const onWrite = () => Object.assign(writes, { count: writes.count + 1, last: performance.now() });
  const secondWriter = runSecondWriter(cluster, { seed, report: watch.report, onWrite });
  for (const { proxy } of replicas) {
    proxy.inject((request) => {
      if (isWrite(request)) onWrite();
      return false;
    }, 'hang');
  }

  const subscribe = ({ team, pkg, release, removal, setting }) =>
    cluster.in(team).apply({
      apiVersion: 'operators.coreos.com/v1alpha1',
      kind: 'Subscription',
      metadata: { name: pkg },
      spec: {
        name: pkg,
        source: PACKAGES[pkg].catalog,
        sourceNamespace: 'olm',
        version: versionOf(release),
        deletionPolicy: removal,
        config: setting && { env: [{ name: 'SETTING', value: setting }] },
      },
    });

  async function remove({ team, pkg, removal }) {
    const home = cluster.in(team);
    if (removal === 'Purge') {
      const { spec } = await home.get('OperatorGroup', 'group');
      const groups = [pkg, extensibleOf(pkg)];
      watch.release(
        (stored) => groups.includes(stored.pkg) && spec.targetNamespaces.includes(stored.namespace),
      );
      watch.operators.releaseKeys(team, pkg);
      secondWriter.release((edited) => edited.namespace === team && edited.name === configOf(pkg));
    }
    await home.delete('Subscription', pkg);
    // As people do under OLM.
    if (removal === 'Orphan')
      for (const name of await home.names('ClusterServiceVersion', `operators.coreos.com/${pkg}.${team}`))
        await home.delete('ClusterServiceVersion', name);
  }

  const rescope = ({ team, targets }) => cluster.in(team).apply(operatorGroup({ targetNamespaces: targets }));

  async function moveIn() {
    for (const team of TEAMS) {
      await cluster.apply(namespace(team, { team }), namespace(annexOf(team), { team }));
      await rescope({ team, targets: [team] });
    }
  }

  async function moveOut() {
    watch.release(() => true);
    watch.operators.releaseNamespaces();
    secondWriter.release(() => true);
    const names = TEAMS.flatMap((team) => [team, annexOf(team)]);
    for (const name of names) await insist(() => cluster.delete('Namespace', name));
    await insist(async () => {
      const left = (await cluster.names('Namespace')).filter((name) => names.includes(name));
      if (left.length > 0) throw new Error(`Namespace ${left.join()} is not deleted`);
    });
  }

  const moves = { subscribe, upgrade: subscribe, configure: subscribe, remove, rescope };
  await moveIn();
  return {
    cluster,
    catalogs,
    replicas,
    watch,
    writes,
    pods,
    secondWriter,
    moveIn,
    moveOut,
    leader: () => replicas.find((replica) => replica.isLeading()),
    perform: (round) => Promise.all(round.map((move) => insist(() => moves[move.move](move)))),

    /** Each team that has asked for an operator gets one more object of its kind, and each running operator does its work. */
    async storeData(round) {
      for (const team of TEAMS) {
        for (const pkg of (await cluster.in(team).names('Subscription')).filter(
          (found) => found in PACKAGES,
        )) {
          const crd = await cluster.get('CustomResourceDefinition', crdNameOf(pkg));
          if (!crd) continue;
          const named = (name) => widget(pkg, name, { size: 7, since1: 1 }, crd.spec.versions.at(-1).name);
          watch.keep(pkg, await cluster.in(team).apply(named(`round-${round}`)));
          if (PACKAGES[pkg].isExtensible) {
            const noted = widget(extensibleOf(pkg), `round-${round}`, { note: 'in an added field' });
            watch.keep(extensibleOf(pkg), await cluster.in(team).apply(noted));
          }

          const owners = await ownersOf(cluster, team, pkg);
          if (!owners) continue;
          const owned = named(`owned-${round}`);
          const metadata = { ...owned.metadata, ownerReferences: [owners[(round + 2) % owners.length]] };
          watch.keep(pkg, await cluster.in(team).apply({ ...owned, metadata }));
          await watch.operators.work({ team, pkg, round, owners });
        }
      }
    },

    /** Whether no manager and no second writer has written for a while, and none writes in the next moment. */
    async isQuiet() {
      const { count, last } = writes;
      await setTimeout(Math.max(100, Math.min(500, last + QUIET_MS - performance.now())));
      return writes.count === count && performance.now() - last >= QUIET_MS;
    },

    async stop() {
      await Promise.all([
        ...replicas.map((replica) => replica.stop()),
        watch.stop(),
        secondWriter.stop(),
        pods.stop(),
      ]);
      cluster.client.close();
      await cluster.stop();
    },
  };
}
