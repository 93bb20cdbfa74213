// What no manager can beat: the API server storing an install's twelve writes, with nothing checked or watched.
import pLimit from 'p-limit';
import { csvs } from '../../src/api/csv.ts';
import * as builtin from '../../src/meta/builtin.ts';
import { release } from './operators.js';
import { oneAtATime, onStage, secondsFor } from './stage.js';

const AT_ONCE = 8;
const USER_ROLES = [
  { level: 'admin', verbs: ['*'] },
  { level: 'edit', verbs: ['create', 'update', 'patch', 'delete'] },
  { level: 'view', verbs: ['get', 'list', 'watch'] },
  { level: 'view', verbs: ['get'] },
];

export function measureFloor({ singles, teams }) {
  return onStage(async (stage) => {
    for (const namespace of new Set([...singles, ...teams].map((one) => one.namespace)))
      await stage.addTeam(namespace);
    return {
      single: await oneAtATime(singles, (operator) => store(operator, stage)),
      teams: await secondsFor(() => pLimit(AT_ONCE).map(teams, (operator) => store(operator, stage))),
    };
  });
}

async function store(operator, { client, create, subscribe }) {
  const { name, namespace } = operator;
  const {
    csv,
    crds: [crd],
  } = release(name, '1.0.0');
  const { permissions, deployments } = csv.spec.install.spec;
  const csvName = { name: csv.metadata.name, namespace };

  await subscribe(operator);
  await create(builtin.crds, crd.metadata, crd);
  await create(csvs, csvName, csv);
  await create(builtin.serviceAccounts, operator);
  await create(builtin.roles, operator, { rules: permissions[0].rules });
  await create(builtin.roleBindings, operator, {
    roleRef: { kind: 'Role', name },
    subjects: [{ kind: 'ServiceAccount', name }],
  });
  await create(builtin.deployments, operator, { spec: deployments[0].spec });
  for (const [at, { level, verbs }] of USER_ROLES.entries()) {
    const labels = { [`${builtin.RBAC_GROUP}/aggregate-to-${level}`]: 'true' };
    const rules = [{ apiGroups: [crd.spec.group], resources: ['widgets'], verbs }];
    await create(builtin.clusterRoles, { name: `${name}-${at}`, labels }, { rules });
  }
  await client.patch(csvs, csvName, { status: { phase: 'Succeeded' } }, { subresource: 'status' });
}
