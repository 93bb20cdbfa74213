// What `steward migrate` shows of a cluster.
import { operatorKey } from '../../adopt/olm/operator-reports.ts';
import type { StageReport } from '../../adopt/olm/stages.ts';
import type { Survey } from '../../adopt/olm/survey.ts';
import { keyOf } from '../../meta/object.ts';
import { isMeantToRun } from '../../state/olm.ts';
import { countOf, listOf } from '../../text/prose.ts';
import { print, printHeading, printProse, printSection, printTable, styled, tell, warn } from '../output.ts';

const ACTIONS_SHOWN = 5;

export function dataOf({ olm, record, isDone, crds: _crds, packageServer: _server, ...findings }: Survey) {
  const controllers = olm.controllers.map((found) => ({
    name: keyOf(found.metadata),
    isRunning: isMeantToRun(found),
  }));
  const state = isDone ? 'Done' : record?.state === 'Started' ? 'Unfinished' : 'NotStarted';
  return { state, controllers, ...findings };
}

export function printSurvey(survey: Survey, dropOlmRoles = false): void {
  const { state, controllers } = dataOf(survey);
  const running = controllers.filter(({ isRunning }) => isRunning).map(({ name }) => name);
  print(running.length > 0 ? `OLM is running, as ${listOf(running)}.` : 'OLM is not running.');
  if (state !== 'NotStarted')
    print(state === 'Done' ? 'The takeover is finished.' : 'An earlier takeover is unfinished.');
  printCatalogs(survey);
  printOperators(survey);
  printSubscribers(survey, dropOlmRoles);
  survey.warnings.forEach(warn);
}

function printCatalogs({ catalogs }: Survey): void {
  const rows = catalogs.map(({ name, packages, trouble }) => [
    name,
    trouble
      ? styled('red', 'cannot be read')
      : packages === undefined
        ? 'skipped'
        : `read, with ${countOf(packages, 'package')}`,
  ]);
  printSection('Catalogs', rows, 'cut');
}

function printOperators({ operators }: Survey): void {
  if (operators.length > 0) printHeading('Operators');
  for (const operator of operators) {
    const { csv = 'not installed', held, notes } = operator;
    print(
      `  ${operatorKey(operator)} (${csv}): `,
      held.length > 0 ? styled('yellow', 'held') : 'stays as it is',
    );
    for (const line of [...held, ...notes]) printProse(line, '    ');
  }
  if (operators.some(({ held }) => held.length > 0))
    printProse('What is held waits for: steward migrate --release NAMESPACE/NAME, or --release-all', '  ');
}

function printSubscribers({ subscribers, olmRoles }: Survey, dropOlmRoles: boolean): void {
  printHeading('Who can subscribe today');
  const rows = subscribers.map(({ subject, namespace, role }) => [
    subject,
    namespace ? `in ${namespace}` : 'everywhere',
    `by ${role}`,
  ]);
  printTable(rows, { indent: '  ' });
  if (olmRoles.length === 0 || dropOlmRoles) return;
  printProse(
    `ClusterRole ${listOf(olmRoles)} lets every namespace's editors and admins subscribe, and is kept. ` +
      'Once TeamPolicies say who may, end that with: steward migrate --drop-olm-roles',
    '  ',
  );
}

export function printStages(stages: StageReport[]): void {
  if (stages.length > 0) printHeading('What it does');
  for (const { title, actions } of stages) {
    print(`  ${title}`);
    for (const action of actions.slice(0, ACTIONS_SHOWN)) print(styled('dim', `    ${action}`));
    if (actions.length > ACTIONS_SHOWN)
      print(styled('dim', `    and ${actions.length - ACTIONS_SHOWN} more, which -o json lists`));
  }
}

export function printNextSteps({ operators }: Survey, globalNamespace: string): void {
  const flag = globalNamespace === 'olm' ? '' : ` --global-namespace ${globalNamespace}`;
  const held = operators.filter((operator) => operator.held.length > 0).length;
  tell(`OLM has stopped. Now start Steward, which adopts the operators: steward setup${flag} --image IMAGE`);
  tell('Give it the same flags for catalogs and registries, after --. Outside the cluster, use steward run.');
  if (held > 0)
    tell(
      `Changes to ${countOf(held, 'operator')} are held. Once Steward runs, see them with: steward migrate${flag}`,
    );
}
