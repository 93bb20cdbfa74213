// When faults strike. A schedule begins with each round. The cluster must come to rest once it has `passed`, and `end`
// then gives the faults that struck.
import { setTimeout } from 'node:timers/promises';
import { Locks } from '../../src/kube/locks.ts';
import { seededRandom } from './random.ts';
import { FAULTS } from './faults.ts';
import { isWrite } from './replica.ts';

export const fairSchedule = () => ({ end: () => [] });

/** One fault, at the start of each round. */
export const only = (name) => (stage, seed) => {
  const time = new Date().toISOString();
  const passed = FAULTS[name]
    .strike(stage, seededRandom(seed))
    .then((target) => (target ? [{ name, time, target }] : []));
  return { passed, end: () => passed };
};

const WEIGHTS = Object.fromEntries(Object.entries(FAULTS).map(([name, { weight }]) => [name, weight]));
const LONGEST_IDLE_MS = 300;
const LONGEST_GAP_MS = 15_000;
/** Of one object: the request to delete it, and the one that has its dependents orphaned. */
const DELETIONS_KILLED = 2;

/** Faults overlap. They are spaced by the manager's writes rather than by time, so that they meet it at work. */
export function storm(faultsARound) {
  async function rage(stage, seed) {
    const random = seededRandom(seed);
    const lanes = new Locks();
    const strikes: Promise<any>[] = [];
    for (let at = 0; at < faultsARound; at++) {
      const name = random.weighted(WEIGHTS);
      const { strike, lane } = FAULTS[name];
      if (at > 0 && random.chance(0.75)) await afterWrites(random.between(1, 10), stage);
      const run = async () => ({
        name,
        time: new Date().toISOString(),
        target: await strike(stage, seededRandom(`${seed} ${at}`)),
      });
      strikes.push(lanes.withLocks(lane ? [lane] : [], run));
    }
    return (await Promise.all(strikes)).filter(({ target }) => target);
  }
  return (stage, seed) => {
    const passed = rage(stage, seed);
    return { passed, end: () => passed };
  };
}

/** A manager that is down is waited for, and one that is idle is not. */
async function afterWrites(count, { writes, leader }) {
  const [due, deadline] = [writes.count + count, performance.now() + LONGEST_GAP_MS];
  for (
    let idleSince = performance.now();
    writes.count < due && performance.now() < deadline;
    await setTimeout(2)
  ) {
    if (!leader()?.isReady()) idleSince = performance.now();
    if (performance.now() - Math.max(idleSince, writes.last) > LONGEST_IDLE_MS) return;
  }
}

/**
 * Lets writes through one at a time, and kills the manager after every nth that changes something, before it hears of
 * that. It lasts until the round is over.
 */
export function killAfterEvery(nth) {
  const versions = new Set();
  const deletions = new Map();
  const turns = new Locks();
  return ({ replicas: [replica] }) => {
    const struck: any[] = [];
    const around = (isDeletion) => (forward) =>
      turns.withLocks(['write'], async () => {
        const reply = await forward();
        const { kind, metadata, details } = JSON.parse(reply.body);
        // The garbage collector takes the finalizer `orphan` off while the manager is down, so the next manager must
        // ask for it again. Killing each one for that write would never let any get past it.
        const uid = metadata?.uid ?? details?.uid;
        if (isDeletion && deletions.set(uid, (deletions.get(uid) ?? 0) + 1).get(uid) > DELETIONS_KILLED)
          return reply;
        const version = metadata?.resourceVersion ?? details?.uid;
        if (reply.status >= 300 || versions.has(version) || versions.add(version).size % nth > 0)
          return reply;
        struck.push({
          name: 'kill after a write',
          time: new Date().toISOString(),
          target: `${kind} ${metadata?.name ?? details?.name}`,
        });
        await replica.kill();
      });
    const counts = (request) => isWrite(request) && !request.path.endsWith('/events');
    const lifts = [
      replica.proxy.inject((request) => counts(request) && request.method === 'DELETE', {
        around: around(true),
      }),
      replica.proxy.inject(counts, { around: around(false) }),
    ];
    return { end: () => (lifts.forEach((lift) => lift()), struck) };
  };
}
