// Whether an operator's ServiceAccounts have the permissions that its CSV lists. Steward grants only what an approved
// bundle lists, so a CSV that was applied or edited by hand waits until someone grants the rest.
import type { RequirementStatus } from '../api/csv-status.ts';
import { accountsOf, type Csv } from '../api/csv.ts';
import { isCovered } from '../check/rules.ts';
import { type PolicyRule, RBAC_GROUP, rulesReviews, serviceAccounts } from '../meta/builtin.ts';
import type { Manifest } from '../meta/object.ts';
import { typeOf } from '../meta/resource.ts';
import type { OperatorBundle } from '../render/bundle.ts';
import type { Cluster } from '../state/cluster.ts';

/** No namespace can have this name, so a review in it shows only what is granted cluster-wide. */
const NO_NAMESPACE = 'cluster.wide';

type Level = 'permissions' | 'clusterPermissions';

export function accountRequirements(
  csv: Csv,
  bundle: OperatorBundle | undefined,
  cluster: Cluster,
): Promise<RequirementStatus[]> {
  return Promise.all(accountsOf(csv).map((account) => accountRequirement(account, csv, bundle, cluster)));
}

async function accountRequirement(
  name: string,
  csv: Csv,
  bundle: OperatorBundle | undefined,
  cluster: Cluster,
): Promise<RequirementStatus> {
  const account = { name, namespace: csv.metadata.namespace };
  const statusOf = (status: string, message: string) => ({
    group: '',
    version: 'v1',
    kind: serviceAccounts.kind,
    name,
    status,
    message,
  });
  const isProvided = bundle !== undefined && accountsOf(bundle.csv).includes(name);
  if (!isProvided && !(await cluster.client.get(serviceAccounts, account, { metadataOnly: true }))) {
    return statusOf('NotPresent', `ServiceAccount ${name} is absent. Create it.`);
  }

  const missing: string[] = [];
  for (const level of ['permissions', 'clusterPermissions'] as const) {
    const granted = bundle ? rulesOf(bundle.csv, name, level) : [];
    const extra = rulesOf(csv, name, level).filter((rule) => !isCovered(rule, granted));
    const actual =
      extra.length > 0
        ? (await grantedRules(account, level === 'permissions' ? account.namespace : undefined, cluster))
            .rules
        : [];
    const label = level === 'permissions' ? 'namespaced rule' : 'cluster rule';
    missing.push(
      ...extra.filter((rule) => !isCovered(rule, actual)).map((rule) => `${label}:${JSON.stringify(rule)}`),
    );
  }
  if (missing.length === 0) return statusOf('Present', `ServiceAccount ${name} has its permissions.`);
  return {
    ...statusOf(
      'PresentNotSatisfied',
      `ServiceAccount ${name} lacks permissions. Grant the rules in the CSV's status.requirementStatus.`,
    ),
    dependents: missing.map((message) => ({
      group: RBAC_GROUP,
      version: 'v1',
      kind: 'PolicyRule',
      status: 'NotSatisfied',
      message,
    })),
  };
}

function rulesOf({ spec }: Csv, account: string, level: Level): PolicyRule[] {
  return (spec.install.spec?.[level] ?? [])
    .filter(({ serviceAccountName }) => (serviceAccountName || 'default') === account)
    .flatMap(({ rules }) => rules);
}

/** A ServiceAccount's rules in a namespace, or cluster-wide. They are incomplete if RBAC is not the only authorizer. */
export async function grantedRules(
  { name, namespace: home }: { name: string; namespace: string },
  namespace: string | undefined,
  { client }: Cluster,
): Promise<{ rules: PolicyRule[]; incomplete: boolean }> {
  const review = {
    ...typeOf(rulesReviews),
    metadata: { name: '' },
    spec: { namespace: namespace ?? NO_NAMESPACE },
  };
  const reply: Manifest = await client
    .as({ user: `system:serviceaccount:${home}:${name}` })
    .create(rulesReviews, review);
  const status = reply.status as Record<'resourceRules' | 'nonResourceRules', PolicyRule[] | null> & {
    incomplete: boolean;
  };
  return {
    rules: [...(status.resourceRules ?? []), ...(status.nonResourceRules ?? [])],
    incomplete: status.incomplete,
  };
}
