// Looks up the permissions of the ServiceAccounts that a team could use through its config, patches or own catalog.
import { isCoOwner } from '../../apply/ownership/claim.ts';
import { ownerOf } from '../../apply/ownership/owner.ts';
import { accountsExposedBy, type AccountUse, exposuresOf, type Grant } from '../../check/policy/accounts.ts';
import { roleNamedBy, writtenRulesOf } from '../../check/rbac.ts';
import { uncovered } from '../../check/rules.ts';
import { serviceAccounts } from '../../meta/builtin.ts';
import { keyOf, type Manifest } from '../../meta/object.ts';
import { identityOf, typeOf } from '../../meta/resource.ts';
import type { Rendered } from '../../render/installation.ts';
import type { Cluster } from '../../state/cluster.ts';
import { entryOf, inventoryOf, unchangedEntry } from '../../state/inventory.ts';
import { ownersOf } from '../../state/owner-metadata.ts';
import type { CheckedRelease } from '../release.ts';

/** `itemOf` has each object in the namespace that it will really have. */
export async function accountUsesOf(
  { cluster, csv, origin, applied = new Map() }: CheckedRelease,
  { itemOf, published }: { itemOf: Map<Manifest, Rendered>; published: Manifest[] },
): Promise<AccountUse[]> {
  const objects = [...itemOf.keys()];
  const exposures = exposuresOf(objects, published);
  if (exposures.length === 0) return [];

  const { accounts } = cluster.existingRoles;
  await accounts.ready();
  const owner = ownerOf(csv, origin, cluster);
  const shipped = new Set(objects.map(identityOf));
  const everyone = accounts.bindingsOfEveryone().map((binding) => grantOf(binding, cluster));
  const beyondEveryone = ({ namespace, rules }: Grant): Grant => {
    const common = everyone.filter((grant) => grant.namespace === undefined || grant.namespace === namespace);
    return {
      namespace,
      rules: uncovered(
        rules,
        common.flatMap((grant) => grant.rules),
      ),
    };
  };

  return exposures.flatMap((exposure) => {
    const { object } = exposure;
    const item = { ...(itemOf.get(object) as Rendered), object };
    const isChanged = !unchangedEntry(item, applied, csv.metadata.uid);
    // The install's own bindings are checked as rendered. Live ones that a tightened policy has left count against a change.
    const counts = (binding: Manifest) => {
      const managed = cluster.objects.find(binding);
      if (!managed) return true;
      if (isAllowance(binding, cluster)) return false;
      const isOwn = ownersOf(managed).some((ownerKey) => !isCoOwner(ownerKey, owner));
      return !isOwn || (isChanged && entryOf({ purpose: 'rights', object: binding }, applied) !== undefined);
    };
    return accountsExposedBy(exposure, objects, (secret) => accounts.tokenIn(secret)).map((account) => {
      const isExpected =
        account.name === 'default' ||
        exposure.published.includes(account.name) ||
        shipped.has(identityOf({ ...typeOf(serviceAccounts), metadata: account }));
      const grants = accounts
        .bindingsOf(account)
        .filter(counts)
        .map((binding) => beyondEveryone(grantOf(binding, cluster)));
      return { object, account, isAbsent: !isExpected && !accounts.exists(account), grants };
    });
  });
}

function grantOf(binding: Manifest, { existingRoles }: Cluster): Grant {
  const name = roleNamedBy(binding);
  const role = existingRoles.get(name) ?? existingRoles.accounts.managedRole(name);
  return { namespace: binding.metadata.namespace, rules: role ? writtenRulesOf(role) : [] };
}

/** Every policy allows an operator its OperatorCondition and certificate, so another on its ServiceAccount may have them. */
function isAllowance(binding: Manifest, { revisions }: Cluster): boolean {
  return revisions.byIndex('object', identityOf(binding)).some((revision) => {
    const entries = [...inventoryOf(revision).entries.values()];
    return entries.some(
      ({ purpose, metadata }) =>
        ['condition', 'certificate'].includes(purpose) && keyOf(metadata) === keyOf(binding.metadata),
    );
  });
}
