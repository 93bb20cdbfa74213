// `steward migrate`: reports, asks, and then takes over, releases holds or reverts.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { liftHoldTasks } from '../../adopt/olm/holds.ts';
import { planRevert } from '../../adopt/olm/revert.ts';
import { describeStages, runStages } from '../../adopt/olm/stages.ts';
import { type Survey, survey } from '../../adopt/olm/survey.ts';
import { stagesOf, takeOver } from '../../adopt/olm/takeover.ts';
import { BACKUPS_STAY } from '../../apply/backup/wording.ts';
import type { KubeClient } from '../../kube/client.ts';
import { refuseIfAny } from '../../setup/checks.ts';
import { messageOf } from '../../text/prose.ts';
import { type ClusterOptions, withCluster } from '../options.ts';
import { ask, canAsk, print, printData, tell } from '../output.ts';
import { sourceSettings } from '../run/sources.ts';
import { dataOf, printNextSteps, printStages, printSurvey } from './report.ts';

export interface MigrateOptions extends ClusterOptions {
  yes?: boolean;
  dryRun?: boolean;
  output?: string;
  catalogRoot?: string;
  pullSecret?: string[];
  skipCatalog?: string[];
  dropOlmRoles?: boolean;
  release?: string[];
  releaseAll?: boolean;
  revert?: boolean;
}

export function migrate(options: MigrateOptions): Promise<void> {
  const work = options.revert ? runRevert : options.release || options.releaseAll ? release : runTakeover;
  return withCluster(options, ({ client }) => work(client, options));
}

async function runTakeover(client: KubeClient, options: MigrateOptions): Promise<void> {
  const found = await surveyWith(client, options);
  const { globalNamespace, dropOlmRoles = false } = options;
  const takeover = { client, globalNamespace, survey: found, dropsOlmRoles: dropOlmRoles };
  const stages = await describeStages(stagesOf(takeover));
  if (!printData({ ...dataOf(found), stages }, options.output)) {
    printSurvey(found, dropOlmRoles);
    printStages(stages);
  }
  refuseIfAny(found.obstacles);
  if (found.isDone && stages.length === 0) return;
  if (!(await mayGoAhead(found.isDone ? 'Go ahead?' : 'Stop OLM and take over?', options))) return;
  await withResumeAdvice(takeOver(takeover, announce));
  if (!found.isDone) printNextSteps(found, globalNamespace);
}

/** Uses an empty, temporary cache, so that a catalog counts as readable only if it can be pulled now. */
async function surveyWith(client: KubeClient, options: MigrateOptions): Promise<Survey> {
  const { globalNamespace, skipCatalog: skippedCatalogs = [] } = options;
  const cacheDir = mkdtempSync(join(tmpdir(), 'steward-migrate-'));
  try {
    const sources = await sourceSettings({ ...options, cacheDir, cacheSize: '8Gi' });
    return await survey(client, { globalNamespace, sources, skippedCatalogs });
  } finally {
    rmSync(cacheDir, { recursive: true, force: true });
  }
}

/** Asks for no confirmation, since the user has named what to release. */
async function release(client: KubeClient, options: MigrateOptions): Promise<void> {
  const stages = [{ title: 'Lift the holds', tasks: () => liftHoldTasks(client, options.release) }];
  const described = await describeStages(stages);
  if (!options.dryRun) await runStages(stages);
  if (printData({ stages: described }, options.output)) return;
  for (const action of described[0]?.actions ?? [])
    print(options.dryRun ? `Would ${action}.` : `Done: ${action}.`);
  if (described.length === 0) print('Nothing is held.');
}

async function runRevert(client: KubeClient, options: MigrateOptions): Promise<void> {
  const { obstacles, stages, startsOlm } = await planRevert(client, options.globalNamespace);
  const described = await describeStages(stages);
  if (!printData({ obstacles, stages: described }, options.output)) printStages(described);
  refuseIfAny(obstacles);
  if (!(await mayGoAhead('Hand the cluster back to OLM?', options))) return;
  await withResumeAdvice(runStages(stages, announce));
  tell(
    startsOlm
      ? 'The cluster is back with OLM.'
      : 'The cluster is ready for OLM. The takeover found none of its Deployments, so start it yourself.',
  );
  tell(BACKUPS_STAY);
}

async function mayGoAhead(question: string, { yes, dryRun }: MigrateOptions): Promise<boolean> {
  if (yes || (!dryRun && canAsk() && (await ask(question)))) return true;
  tell('Nothing was changed. To carry it out, run this with --yes.');
  return false;
}

function announce(title: string): void {
  tell(`${title}…`);
}

function withResumeAdvice(work: Promise<void>): Promise<void> {
  return work.catch((cause: unknown) => {
    throw new Error(`${messageOf(cause)}\nIt is unfinished. Run the same command again to go on.`, { cause });
  });
}
