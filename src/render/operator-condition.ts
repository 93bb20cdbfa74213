import { accountsOf, deploymentsOf } from '../api/csv.ts';
import { MANAGED } from '../api/labels.ts';
import { operatorConditions } from '../api/operator-condition.ts';
import { splitApiVersion, typeOf } from '../meta/resource.ts';
import { componentLabels, type Installation, type Rendered } from './installation.ts';
import { grant, subjectOf } from './rbac.ts';

/** The operator's OperatorCondition, and its permission to write that one object. */
export function renderCondition(installation: Installation): Rendered[] {
  const { csv } = installation;
  const { name, namespace } = csv.metadata;
  const declared = accountsOf(csv);
  const serviceAccounts = declared.length > 0 ? declared : ['default'];
  const condition = {
    ...typeOf(operatorConditions),
    metadata: { name, namespace, labels: componentLabels(installation) },
    spec: { serviceAccounts, deployments: deploymentsOf(csv).map((deployment) => deployment.name) },
  };
  const rule = {
    verbs: ['get', 'update', 'patch'],
    apiGroups: [splitApiVersion(operatorConditions.apiVersion).group],
    resources: [operatorConditions.plural],
    resourceNames: [name],
  };
  const subjects = serviceAccounts.map((account) => subjectOf(account, csv));
  return [condition, ...grant({ name, namespace, labels: MANAGED }, [rule], subjects)].map((object) => ({
    purpose: 'condition',
    object,
    isAllowance: true,
  }));
}
