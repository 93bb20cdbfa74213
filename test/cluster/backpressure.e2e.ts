import { expect, test } from 'vitest';
import { bundle } from '../support/bundles.ts';
import { useCluster } from '../support/cluster.ts';

const cluster = useCluster();

test('when installs outnumber the workers, each is still reported in full by the end', async () => {
  const groups = await Promise.all(
    ['a', 'b', 'c', 'd', 'e', 'f'].map(async (letter) => {
      const packages = [1, 2, 3, 4].map((number) => `${letter}${number}`);
      const releases = packages.flatMap((pkg) => [
        bundle(pkg, '1.0.0'),
        bundle(pkg, '1.1.0', { replaces: '1.0.0' }),
      ]);
      return { packages, team: await cluster.team(releases) };
    }),
  );
  const operators = groups.flatMap(({ team, packages }) => packages.map((pkg) => ({ team, pkg })));
  await cluster.stopManager();
  for (const { team, pkg } of operators) await team.subscribe(pkg, { startingCSV: `${pkg}.v1.0.0` });
  await cluster.startManager();

  for (const { team, pkg } of operators) {
    await team.runs(pkg, '1.1.0');
    const [old, latest] = [`${pkg}.v1.0.0`, `${pkg}.v1.1.0`];
    const { conditions } = await team.csvStatus(latest);
    expect(conditions.map(({ phase }) => phase)).toEqual([
      'Pending',
      'InstallReady',
      'Installing',
      'Succeeded',
    ]);

    const planOf = async (csv) =>
      (await team.list('InstallPlan')).find(({ spec }) => spec.clusterServiceVersionNames[0] === csv)?.status;
    const finished = {
      phase: 'Complete',
      plan: expect.arrayContaining([expect.objectContaining({ status: 'Created' })]),
    };
    await expect.poll(() => planOf(latest)).toMatchObject({ ...finished, changes: [expect.anything()] });

    const reasonsOf = async (csv) =>
      (await team.events()).flatMap(({ involvedObject, reason }) =>
        involvedObject.name === csv ? reason : [],
      );
    await expect
      .poll(() => reasonsOf(old))
      .toEqual(expect.arrayContaining(['InstallSucceeded', 'BeingReplaced', 'Replaced']));
    await expect
      .poll(() => cluster.get('Operator', `${pkg}.${team.name}`))
      .toHaveProperty('status.components');
  }
  for (const { team } of groups) {
    const phases = async () => new Set((await team.list('InstallPlan')).map(({ status }) => status?.phase));
    await expect.poll(phases).toEqual(new Set(['Complete']));
  }
});
