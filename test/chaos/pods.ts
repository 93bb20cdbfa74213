// Plays the kubelet. In the cluster with faults, the pods of each rollout take a seeded while to start.
import { pino } from 'pino';
import { keyOf } from '../../src/meta/object.ts';
import { runKubeletStandIn } from '../../src/sandbox/kubelet-stand-in.ts';
import { BROKEN, versionOf } from './packages.ts';
import { seededRandom } from './random.ts';

/** In milliseconds. The longest outlasts the time for which a manager must be idle to count as quiet. */
const STARTUP_TIMES = [0, 300, 700, 1200, 2500];

/** Without a seed, pods start at once. */
export function playPods(client, seed?) {
  const ending = new AbortController();
  const rollouts = new Map();
  const tally = { slowRollouts: 0 };

  function hasStarted({ metadata, spec }) {
    const identity = JSON.stringify([metadata.uid, spec.template]);
    const last = rollouts.get(keyOf(metadata));
    if (last?.identity === identity) return last.hasStarted;

    const random = last?.random ?? seededRandom(`${seed} ${keyOf(metadata)}`);
    const delay = random.oneOf(STARTUP_TIMES);
    const rollout = { identity, random, hasStarted: delay === 0 };
    rollouts.set(keyOf(metadata), rollout);
    if (delay === 0) return true;
    tally.slowRollouts++;
    setTimeout(() => {
      rollout.hasStarted = true;
      standIn.resync();
    }, delay).unref();
    return false;
  }

  const standIn = runKubeletStandIn({
    client,
    log: pino({ level: 'silent' }),
    signal: ending.signal,
    outcomeOf(workload: any) {
      if (seed && !hasStarted(workload)) return 'pending';
      const [{ image }] = workload.spec.template.spec.containers;
      return image.includes(`:${versionOf(BROKEN)}`) ? 'failed' : 'available';
    },
  });
  return { tally, stop: () => (ending.abort(), standIn.stopped) };
}
