// A user of the Widget API who never pauses, and never repeats a request that has failed.
import { groupOf, widget } from '../support/bundles.ts';

/** The field that the conversion webhook renames, by version. */
export const SIZE_FIELDS = { v1: 'size', v2: 'replicas' };

const GROUP = groupOf('pages');
const widgetsIn = (version) => ({
  apiVersion: `${GROUP}/${version}`,
  kind: 'Widget',
  plural: 'widgets',
  namespaced: true,
});

const emptyTally = () => ({
  requests: 0,
  /** Reads that gave the right size through another version than it was written through. */
  conversions: 0,
  /** How often each release's webhook refused a negative size, and how often none did. */
  admissions: {} as Record<string, number>,
  /** How often each message was seen. */
  failures: {} as Record<string, number>,
});

export async function startClient(client, namespace) {
  let tally = emptyTally();
  let isStopped = false;
  const count = (counts, key) => void (counts[key] = (counts[key] ?? 0) + 1);

  // The operator makes no pods for a draft.
  const draft = (name, version, size) => ({
    ...widget('pages', name, { [SIZE_FIELDS[version]]: size }, version),
    metadata: { name, namespace, labels: { draft: 'true' } },
  });

  /** Gives whether the request succeeded. */
  async function send(title, request) {
    tally.requests++;
    try {
      await request();
      return true;
    } catch ({ message }: any) {
      count(tally.failures, `${title}: ${message.replace(/(draft-|:)\d+/g, '$1N')}`);
      return false;
    }
  }

  function checkSize(found, version, size) {
    if (found?.spec[SIZE_FIELDS[version]] !== size) throw new Error('the Widget or its size is lost');
  }

  async function writeAndRead(version, versions, size) {
    const [widgets, created] = [widgetsIn(version), draft(`draft-${size}`, version, size)];
    if (!(await send(`create ${version}`, () => client.create(widgets, created)))) return;
    for (const other of versions) {
      const read = async () => checkSize(await client.get(widgetsIn(other), created.metadata), other, size);
      if ((await send(`get ${other}`, read)) && other !== version) tally.conversions++;
    }
    await send(`apply ${version}`, async () =>
      checkSize(await client.apply(widgets, draft(`applied-${version}`, version, size)), version, size),
    );
    await send(`list ${version}`, async () => {
      const all = await client.list(widgets, { namespace });
      const oldest = all.find(({ metadata }) => metadata.name === 'oldest');
      checkSize(oldest, version, 7);
    });
    await send(`delete ${version}`, () => client.delete(widgets, created.metadata));
  }

  const tryNegativeSize = (version) =>
    send(`dry run ${version}`, async () => {
      const refuser = await client
        .create(widgetsIn(version), draft('bad', version, -1), { dryRun: true })
        .then(
          () => 'none',
          (error) => /pages (\S+) refuses a negative size/.exec(error.message)?.[1] ?? Promise.reject(error),
        );
      count(tally.admissions, refuser);
    });

  // No later write touches this one, so it stays stored as v1.
  await client.create(widgetsIn('v1'), draft('oldest', 'v1', 7));
  const running = (async () => {
    for (let size = 0; !isStopped;) {
      const versions = new Set(['v1']);
      await send('discovery', async () => {
        for (const { version } of (await client.getPath(`/apis/${GROUP}`)).versions) versions.add(version);
      });
      for (const version of versions) {
        await writeAndRead(version, versions, ++size);
        await tryNegativeSize(version);
      }
    }
  })();

  return {
    tally: () => tally,
    /** Gives the tally since this was last called. */
    takeTally() {
      const taken = tally;
      tally = emptyTally();
      return taken;
    },
    stop: () => ((isStopped = true), running),
  };
}
