// One manager behind a proxy of its own. Like a pod's container, it is started again whenever it ends.
import { join } from 'node:path';
import { loadConnection } from '../../src/kube/config.ts';
import { startFaultProxy } from '../kube/fault-proxy.ts';
import { packagesFlags } from '../support/cluster.ts';
import { spawnManager } from '../support/manager.ts';

export const LEASE_SECONDS = 10;

/** Why a sound manager may end by itself. */
const FAIR_ENDINGS = /lost the lease|Cannot listen on/;
const CODING_ERRORS = /^(Type|Range|Reference|Syntax)Error$/;

export const isLease = ({ path }) => path.includes('/leases');
export const isWrite = (request) =>
  request.method !== 'GET' &&
  !request.query.has('dryRun') &&
  !isLease(request) &&
  !request.path.endsWith('reviews');

export async function startReplica(name, cluster, { program, onViolation }) {
  const proxy = await startFaultProxy(await loadConnection({ kubeconfig: cluster.managerKubeconfig }));
  const cache = join(cluster.folder, `${name}-cache`);
  const flags = [
    `--kubeconfig=${proxy.kubeconfig(join(cluster.folder, `${name}.kubeconfig`))}`,
    `--catalog-root=${cluster.catalogRoot}`,
    `--cache-dir=${cache}`,
    `--lease-duration=${LEASE_SECONDS}`,
    // As in deploy/. It has a standby keep its caches filled.
    ...packagesFlags('127.0.0.1:0'),
  ];
  const onError = (line) => FAIR_ENDINGS.test(line) || onViolation(`Manager ${name} failed: ${line}`);
  let manager;
  let earlierLog: any[] = [];
  let address = '127.0.0.1:0';
  let downtime: Promise<unknown> | undefined;
  let isStopped = false;

  const living = (async () => {
    while (!isStopped) {
      manager = spawnManager([...flags, `--listen=${address}`], { program, onError });
      await manager.exited;
      address = manager.log.find(({ msg }) => msg === 'starting')?.listen ?? address;
      earlierLog.push(...manager.log.splice(0));
      await downtime;
    }
  })();

  return {
    name,
    proxy,
    cache,
    isLeading: () => manager.log.some(({ msg }) => msg === 'holding the lease'),
    isReady: () => manager.log.some(({ msg }) => msg === 'ready'),
    signal: (signal) => manager.signal(signal),
    kill(until?: Promise<unknown>) {
      downtime = until;
      return manager.stop('SIGKILL');
    },
    /** Gives what has been logged since this was last asked. The manager retries after any error, which would hide a fault in its code. */
    takeLog() {
      const entries = [...earlierLog, ...manager.log].filter(({ replica }) => !replica);
      earlierLog = [];
      proxy.requests.length = 0;
      for (const { err } of entries)
        if (CODING_ERRORS.test(err?.type)) onViolation(`Manager ${name} logged ${err.stack}`);
      return entries.map((entry) => Object.assign(entry, { replica: name }));
    },
    async stop() {
      isStopped = true;
      manager.signal('SIGKILL');
      await living;
      await proxy.stop();
    },
  };
}
