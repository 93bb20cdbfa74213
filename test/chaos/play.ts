// Plays a story on two clusters, one of them with faults. After each round that one must come to the other's state.
import { mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { jsonLines } from '../support/catalog-images.ts';
import { startRegistry } from '../support/registry.ts';
import { pushImageCatalog } from './packages.ts';
import { differences, leaksIn, snapshotOf, unfinishedIn } from './snapshot.ts';
import { insist, openStage } from './stage.ts';
import { describeMove } from './story.ts';

/**
 * `schedule` brings the faults, and the story ends early once `enough` of them have struck. `program` is the build that
 * meets them. Gives how many of each kind struck, what the second writer and the pods did meanwhile, and which CSVs
 * were installed at the end of a round. Throws at the first round that goes wrong.
 */
export async function play({ program, replicas = ['a', 'b'], ...script }: any) {
  const registry = await startRegistry();
  const stages: any[] = [];
  try {
    for (const options of [{ replicas: ['calm'] }, { replicas, program, hasSlowPods: true }]) {
      const gate = await registry.gate({ tls: false });
      stages.push({
        gate,
        ...(await openStage({
          ...options,
          seed: script.seed,
          image: await pushImageCatalog(registry, gate),
        })),
      });
    }
    return await playOn(stages, script);
  } finally {
    await Promise.all([registry.close(), ...stages.map((stage) => stage.stop())]);
  }
}

async function playOn(stages, { seed, story, schedule, enough = Infinity, timeout = 150_000, onRound }: any) {
  const [calm, stormy] = stages;
  const tally = { rounds: 0, faults: 0, kinds: {}, installed: new Set() };
  const bare = await settled(calm, unfinishedIn, timeout);
  await settled(stormy, (state) => differences(state, bare), timeout);

  async function round(title, act, { amissIn = unfinishedIn, moves = [] } = {}) {
    const name = `round ${++tally.rounds}`;
    const reference = act(calm).then(() => settled(calm, amissIn, timeout));
    const { passed, end } = schedule({ ...stormy, moves }, `${seed} ${name}`);
    const failure = await Promise.all([reference, act(stormy), passed])
      .then(([wanted]) => settled(stormy, (state) => differences(state, wanted), timeout))
      .then(
        () => undefined,
        (error) => error,
      );
    const struck = await end();
    const logs = stages.flatMap(({ replicas }) => replicas.flatMap((replica) => replica.takeLog()));
    const faults = [
      ...(failure ? [failure.message] : []),
      ...Array.from<string, string>(calm.watch.violations, (violation) => `Without faults: ${violation}`),
      ...stormy.watch.violations,
    ];
    if (faults.length > 0)
      throw new Error(
        `Seed ${seed}, ${name} (${title}):\n${faults.join('\n')}\nThe round's faults and logs are in ${saved([...struck, ...logs])}`,
      );

    for (const fault of struck) tally.kinds[fault.name] = (tally.kinds[fault.name] ?? 0) + 1;
    for (const { csv } of Object.values<any>(await reference)) if (csv) tally.installed.add(csv);
    tally.faults += struck.length;
    onRound?.(`${name}, ${tally.faults} faults so far: ${title}`);
  }
  const leaked = (state) => leaksIn(state, bare).map((key) => `${key} has leaked`);
  const moveOut = () => round('the teams leave', (stage) => stage.moveOut(), { amissIn: leaked });

  for (const moves of story) {
    if (tally.faults >= enough) break;
    if (moves[0]?.move === 'start over') {
      await moveOut();
      await round('the teams return', (stage) => insist(stage.moveIn));
    } else if (moves.length > 0) {
      for (const stage of stages) await insist(() => stage.storeData(tally.rounds));
      await round(moves.map(describeMove).join('; '), (stage) => stage.perform(moves), { moves });
    }
  }
  await moveOut();
  return { ...tally, ...stormy.pods.tally, edits: stormy.secondWriter.tally };
}

/** Waits until the stage is quiet and nothing is amiss, and gives its state. A broken invariant ends the wait at once. */
async function settled(stage, amissIn, timeout) {
  let amiss = ['the manager or the second writer keeps writing'];
  stage.writes.last = performance.now();
  for (const deadline = performance.now() + timeout; performance.now() < deadline;) {
    const { count } = stage.writes;
    if ((await stage.isQuiet()) && stage.leader()?.isReady()) {
      const state = await insist(() => snapshotOf(stage.cluster));
      await insist(stage.watch.checkData);
      amiss = stage.writes.count === count ? amissIn(state) : amiss;
      if (amiss.length + stage.watch.violations.size === 0) return state;
    }
    if (stage.watch.violations.size > 0) throw new Error('an invariant is broken');
  }
  throw new Error(`manager ${stage.leader()?.name} does not come to rest:\n${amiss.slice(0, 30).join('\n')}`);
}

function saved(entries) {
  const file = join(mkdtempSync(join(tmpdir(), 'steward-chaos-')), 'round.jsonl');
  entries.sort((a, b) => a.time.localeCompare(b.time));
  writeFileSync(file, jsonLines(entries));
  return file;
}
