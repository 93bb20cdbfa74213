// Ties the operator to its OperatorGroup's scope, as far as the source shows how.
import { INSTALL_NAMESPACE, NAMESPACE_ANNOTATION } from '../api/bundle-extension.ts';
import type { Permission } from '../api/csv.ts';
import { TARGETS_ANNOTATION } from '../api/labels.ts';
import { clusterRoleBindings, crds, type PolicyRule, roleBindings } from '../meta/builtin.ts';
import type { Manifest } from '../meta/object.ts';
import { isKind } from '../meta/resource.ts';
import { asText, recordsAt, textAt } from '../meta/strings.ts';
import { isServer, podTemplateOf } from '../meta/workloads.ts';
import { callsOf } from '../render/extension/callers.ts';
import { needsWebhooksEverywhere } from '../render/extension/reach.ts';
import { accountOfPod } from '../render/rbac.ts';
import { nameOf, type Session } from './packaging.ts';
import { sparesHome, webhooksOf } from './sparing.ts';

const WATCH_VARIABLE = /^WATCH_NAMESPACES?$/;
const TARGETS = { fieldRef: { fieldPath: `metadata.annotations['${TARGETS_ANNOTATION}']` } };

export interface Scoping {
  objects: Manifest[];
  modes: string[];
  /** The rights that an operator needs in each namespace that it watches. */
  permissions: Permission[];
  /** `--install-modes` may allow a scope that is narrower than the operator's reach. */
  isNarrowedByChoice?: boolean;
}

export function scoped(source: Manifest[], session: Session): Scoping {
  const { options, note } = session;
  const objects = source.map((object) => (isServer(object) ? structuredClone(object) : object));
  const accounts = new Set(objects.filter(isServer).flatMap((server) => followScope(server, objects, note)));
  const definitions = objects.filter((object) => isKind(object, crds));
  const converts = definitions.some((crd) => crd.spec.versions?.length > 1 && callsOf(crd).length > 0);
  const actsEverywhere = needsWebhooksEverywhere(objects, INSTALL_NAMESPACE);
  if (actsEverywhere) noteReach(session);
  const modes =
    converts || actsEverywhere
      ? ['AllNamespaces']
      : [
          ...(worksAtHome(objects, session) ? ['OwnNamespace'] : []),
          'AllNamespaces',
          ...(accounts.size > 0 ? ['SingleNamespace'] : []),
        ];

  const isWide = objects.some((object) => isKind(object, clusterRoleBindings));
  if (!options.installModes && modes.length > 1 && accounts.size === 0 && isWide && definitions.length > 0) {
    note(
      'The operator has cluster-wide rights and no WATCH_NAMESPACE, so an OperatorGroup cannot narrow what it watches. ' +
        'To keep teams from running it twice, import it with --install-modes AllNamespaces.',
    );
  }
  const permissions = [...accounts]
    .map((serviceAccountName) => ({ serviceAccountName, rules: rulesToFollow(serviceAccountName, objects) }))
    .filter(({ rules }) => rules.length > 0);
  return {
    objects,
    modes: options.installModes ?? modes,
    permissions,
    isNarrowedByChoice: actsEverywhere && options.installModes !== undefined,
  };
}

function noteReach({ options: { installModes }, note }: Session): void {
  const cause = 'The operator acts on its API in every namespace, and has admission webhooks.';
  if (!installModes)
    note(`${cause} So that they see all that it acts on, the bundle supports only AllNamespaces.`);
  else if (installModes.some((mode) => mode !== 'AllNamespaces'))
    note(`${cause} In any mode but AllNamespaces, they do not see the namespaces outside the OperatorGroup.`);
}

/** A webhook sees only the group's namespaces, so one that spares its own would see none in OwnNamespace. */
function worksAtHome(objects: Manifest[], { options, note }: Session): boolean {
  const sparing = objects.filter((object) => webhooksOf(object).some(sparesHome));
  const isIdle = sparing.length > 0 && objects.flatMap(webhooksOf).every(sparesHome);
  const outcome = isIdle && !options.installModes ? ' The bundle does not support that mode.' : '';
  for (const object of sparing)
    note(
      `${nameOf(object)} has a webhook that spares the install namespace, and so sees none in OwnNamespace.${outcome}`,
    );
  return !isIdle;
}

/** Changes the workload, and gives its account, if it can be told what to watch and would have the rights to. */
function followScope(server: Manifest, objects: Manifest[], note: Session['note']): string[] {
  const pod = podTemplateOf(server)?.spec;
  const account = accountOfPod(pod);
  const hasRoles = rulesToFollow(account, objects).length > 0;
  const isWide = bindingsOf(account, objects).some((binding) => isKind(binding, clusterRoleBindings));
  const variables = (hasRoles || isWide ? (pod?.containers ?? []) : [])
    .flatMap((container) => recordsAt(container, 'env'))
    .filter(({ name }) => WATCH_VARIABLE.test(asText(name)))
    .filter(({ value, valueFrom }) =>
      valueFrom ? textAt(valueFrom, 'fieldRef', 'fieldPath') : !value || value === INSTALL_NAMESPACE,
    );
  for (const variable of variables) {
    delete variable.value;
    variable.valueFrom = TARGETS;
    const rights = hasRoles ? ', and so do the Roles that cover its custom resources' : '';
    note(`${asText(variable.name)} of ${nameOf(server)} now follows the OperatorGroup${rights}.`);
  }
  return variables.length > 0 ? [account] : [];
}

function bindingsOf(account: string, objects: Manifest[]): Manifest[] {
  return objects.filter((binding) =>
    recordsAt(binding, 'subjects').some(
      ({ name, namespace }) => name === account && namespace === INSTALL_NAMESPACE,
    ),
  );
}

/** A role that does not reach the operator's own APIs, such as one for leader election, stays at home. */
function rulesToFollow(account: string, objects: Manifest[]): PolicyRule[] {
  const groups = [
    '*',
    ...objects.filter((object) => isKind(object, crds)).map((crd) => textAt(crd, 'spec', 'group')),
  ];
  return bindingsOf(account, objects)
    .filter(
      (binding) => isKind(binding, roleBindings) && !binding.metadata.annotations?.[NAMESPACE_ANNOTATION],
    )
    .map(({ roleRef }) =>
      objects.find(
        ({ kind, metadata }) => kind === textAt(roleRef, 'kind') && metadata.name === textAt(roleRef, 'name'),
      ),
    )
    .map((role) => recordsAt(role, 'rules') as unknown as PolicyRule[])
    .filter((rules) =>
      rules.some(({ apiGroups }) => [apiGroups].flat().some((group) => groups.includes(group))),
    )
    .flat();
}
