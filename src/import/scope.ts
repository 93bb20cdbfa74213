// Ties the operator to its OperatorGroup's scope, as far as the source shows how.
import { INSTALL_NAMESPACE, NAMESPACE_ANNOTATION } from '../api/bundle-extension.ts';
import type { Permission } from '../api/csv.ts';
import { TARGETS_ANNOTATION } from '../api/labels.ts';
import { clusterRoleBindings, crds, type PolicyRule, roleBindings } from '../meta/builtin.ts';
import type { Manifest } from '../meta/object.ts';
import { isKind } from '../meta/resource.ts';
import { asText, recordsAt, textAt } from '../meta/strings.ts';
import { isLongRunning, podTemplateOf } from '../meta/workloads.ts';
import { callsOf } from '../render/extension/callers.ts';
import { needsWebhooksEverywhere } from '../render/extension/webhook-scope.ts';
import { accountOfPod } from '../render/rbac.ts';
import { nameOf, type Note, type Session } from './packaging.ts';
import { excludesInstallNamespace, webhooksOf } from './webhook-exclusions.ts';

const WATCH_VARIABLE = /^WATCH_NAMESPACES?$/;
const TARGETS = { fieldRef: { fieldPath: `metadata.annotations['${TARGETS_ANNOTATION}']` } };

export interface Scoping {
  objects: Manifest[];
  modes: string[];
  /** The permissions that an operator needs in each namespace that it watches. */
  permissions: Permission[];
  /** `--install-modes` may allow a scope that is narrower than the namespaces that the operator acts in. */
  isNarrowedByChoice?: boolean;
}

export function scoped(source: Manifest[], session: Session): Scoping {
  const { options, note } = session;
  const objects = source.map((object) => (isLongRunning(object) ? structuredClone(object) : object));
  const serviceAccountNames = new Set(
    objects.filter(isLongRunning).flatMap((server) => followScope(server, objects, note)),
  );
  const definitions = objects.filter((object) => isKind(object, crds));
  const converts = definitions.some((crd) => crd.spec.versions?.length > 1 && callsOf(crd).length > 0);
  const actsEverywhere = needsWebhooksEverywhere(objects, INSTALL_NAMESPACE);
  if (actsEverywhere) noteClusterWideWebhooks(session);
  const modes =
    converts || actsEverywhere
      ? ['AllNamespaces']
      : [
          ...(supportsOwnNamespace(objects, session) ? ['OwnNamespace'] : []),
          'AllNamespaces',
          ...(serviceAccountNames.size > 0 ? ['SingleNamespace'] : []),
        ];

  const isWide = objects.some((object) => isKind(object, clusterRoleBindings));
  if (
    !options.installModes &&
    modes.length > 1 &&
    serviceAccountNames.size === 0 &&
    isWide &&
    definitions.length > 0
  ) {
    note(
      'The operator has cluster-wide permissions and no WATCH_NAMESPACE, so an OperatorGroup cannot narrow what it watches. ' +
        'To keep teams from running it twice, import it with --install-modes AllNamespaces.',
    );
  }
  const permissions = [...serviceAccountNames]
    .map((serviceAccountName) => ({ serviceAccountName, rules: rulesToFollow(serviceAccountName, objects) }))
    .filter(({ rules }) => rules.length > 0);
  return {
    objects,
    modes: options.installModes ?? modes,
    permissions,
    isNarrowedByChoice: actsEverywhere && options.installModes !== undefined,
  };
}

function noteClusterWideWebhooks({ options: { installModes }, note }: Session): void {
  const cause = 'The operator acts on its API in every namespace, and has admission webhooks.';
  if (!installModes)
    note(`${cause} So that they see all that it acts on, the bundle supports only AllNamespaces.`);
  else if (installModes.some((mode) => mode !== 'AllNamespaces'))
    note(`${cause} In any mode but AllNamespaces, they do not see the namespaces outside the OperatorGroup.`);
}

/** A webhook sees only the group's namespaces, so one that excludes the install namespace would see none in OwnNamespace. */
function supportsOwnNamespace(objects: Manifest[], { options, note }: Session): boolean {
  const excluding = objects.filter((object) => webhooksOf(object).some(excludesInstallNamespace));
  const isIdle = excluding.length > 0 && objects.flatMap(webhooksOf).every(excludesInstallNamespace);
  const outcome = isIdle && !options.installModes ? ' The bundle does not support that mode.' : '';
  for (const object of excluding)
    note(
      `${nameOf(object)} has a webhook that excludes the install namespace, and so sees none in OwnNamespace.${outcome}`,
    );
  return !isIdle;
}

/** Sets WATCH_NAMESPACE to the targets and returns the ServiceAccount, if the workload has that variable and the RBAC for it. */
function followScope(server: Manifest, objects: Manifest[], note: Note): string[] {
  const pod = podTemplateOf(server)?.spec;
  const serviceAccount = accountOfPod(pod);
  const hasRoles = rulesToFollow(serviceAccount, objects).length > 0;
  const isWide = bindingsOf(serviceAccount, objects).some((binding) => isKind(binding, clusterRoleBindings));
  const variables = (hasRoles || isWide ? (pod?.containers ?? []) : [])
    .flatMap((container) => recordsAt(container, 'env'))
    .filter(({ name }) => WATCH_VARIABLE.test(asText(name)))
    .filter(({ value, valueFrom }) =>
      valueFrom ? textAt(valueFrom, 'fieldRef', 'fieldPath') : !value || value === INSTALL_NAMESPACE,
    );
  for (const variable of variables) {
    delete variable.value;
    variable.valueFrom = TARGETS;
    const andRoles = hasRoles ? ', and so do the Roles that cover its custom resources' : '';
    note(`${asText(variable.name)} of ${nameOf(server)} now follows the OperatorGroup${andRoles}.`);
  }
  return variables.length > 0 ? [serviceAccount] : [];
}

function bindingsOf(serviceAccount: string, objects: Manifest[]): Manifest[] {
  return objects.filter((binding) =>
    recordsAt(binding, 'subjects').some(
      ({ name, namespace }) => name === serviceAccount && namespace === INSTALL_NAMESPACE,
    ),
  );
}

/** A role that grants nothing on the operator's own APIs, such as one for leader election, stays in the install namespace. */
function rulesToFollow(serviceAccount: string, objects: Manifest[]): PolicyRule[] {
  const groups = [
    '*',
    ...objects.filter((object) => isKind(object, crds)).map((crd) => textAt(crd, 'spec', 'group')),
  ];
  return bindingsOf(serviceAccount, objects)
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
