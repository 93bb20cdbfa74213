// Ties the operator to its OperatorGroup's scope, as far as the source shows how.
import { INSTALL_NAMESPACE, NAMESPACE_ANNOTATION } from '../api/bundle-extension.ts';
import type { Permission } from '../api/csv.ts';
import { TARGETS_ANNOTATION } from '../api/labels.ts';
import { clusterRoleBindings, crds, type PolicyRule, roleBindings } from '../meta/builtin.ts';
import type { Manifest } from '../meta/object.ts';
import { isKind } from '../meta/resource.ts';
import { recordsAt, textAt } from '../meta/strings.ts';
import { isServer, podTemplateOf } from '../meta/workloads.ts';
import { callsOf } from '../render/extension/callers.ts';
import { accountOfPod } from '../render/rbac.ts';
import { nameOf, type Session } from './packaging.ts';

export const INSTALL_MODES = ['OwnNamespace', 'SingleNamespace', 'MultiNamespace', 'AllNamespaces'];

const WATCH_VARIABLE = /^WATCH_NAMESPACES?$/;
const TARGETS = { fieldRef: { fieldPath: `metadata.annotations['${TARGETS_ANNOTATION}']` } };

export interface Scoping {
  objects: Manifest[];
  modes: string[];
  /** The rights that an operator needs in each namespace that it watches. */
  permissions: Permission[];
}

export function scoped(source: Manifest[], { options, note }: Session): Scoping {
  const objects = source.map((object) => (isServer(object) ? structuredClone(object) : object));
  const accounts = new Set(objects.filter(isServer).flatMap((server) => followScope(server, note)));
  const definitions = objects.filter((object) => isKind(object, crds));
  const converts = definitions.some((crd) => crd.spec.versions?.length > 1 && callsOf(crd).length > 0);
  const modes = converts
    ? ['AllNamespaces']
    : ['OwnNamespace', 'AllNamespaces', ...(accounts.size > 0 ? ['SingleNamespace'] : [])];

  const isWide = objects.some((object) => isKind(object, clusterRoleBindings));
  if (!options.installModes && !converts && accounts.size === 0 && isWide && definitions.length > 0) {
    note(
      'The operator has cluster-wide rights and no WATCH_NAMESPACE, so an OperatorGroup cannot narrow what it watches. ' +
        'To keep teams from running it twice, import it with --install-modes AllNamespaces.',
    );
  }
  const permissions = [...accounts]
    .map((serviceAccountName) => ({
      serviceAccountName,
      rules: rulesToFollow(
        serviceAccountName,
        objects,
        definitions.map(({ spec }) => spec.group),
      ),
    }))
    .filter(({ rules }) => rules.length > 0);
  return { objects, modes: options.installModes ?? modes, permissions };
}

/** Changes the workload, and gives its account if it can be told what to watch. */
function followScope(server: Manifest, note: Session['note']): string[] {
  const pod = podTemplateOf(server)?.spec;
  const variables = (pod?.containers ?? [])
    .flatMap((container) => recordsAt(container, 'env'))
    .filter(({ name }) => WATCH_VARIABLE.test(String(name)))
    .filter(({ value, valueFrom }) =>
      valueFrom ? textAt(valueFrom, 'fieldRef', 'fieldPath') : !value || value === INSTALL_NAMESPACE,
    );
  for (const variable of variables) {
    delete variable.value;
    variable.valueFrom = TARGETS;
    note(
      `${String(variable.name)} of ${nameOf(server)} now follows the OperatorGroup, and so do the Roles that cover its custom resources.`,
    );
  }
  return variables.length > 0 ? [accountOfPod(pod)] : [];
}

/** A role that does not reach the operator's own APIs, such as one for leader election, stays at home. */
function rulesToFollow(account: string, objects: Manifest[], groups: string[]): PolicyRule[] {
  return objects
    .filter((object) => isKind(object, roleBindings) && !object.metadata.annotations?.[NAMESPACE_ANNOTATION])
    .filter((binding) =>
      recordsAt(binding, 'subjects').some(
        ({ name, namespace }) => name === account && namespace === INSTALL_NAMESPACE,
      ),
    )
    .map((binding) =>
      objects.find(
        ({ kind, metadata }) =>
          kind === textAt(binding, 'roleRef', 'kind') && metadata.name === textAt(binding, 'roleRef', 'name'),
      ),
    )
    .map((role) => recordsAt(role, 'rules') as unknown as PolicyRule[])
    .filter((rules) =>
      rules.some(({ apiGroups }) => apiGroups?.some((group) => group === '*' || groups.includes(group))),
    )
    .flat();
}
