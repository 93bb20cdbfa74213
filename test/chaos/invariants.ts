// What must hold at every moment, checked with an admin's client that no fault is aimed at.
import { setTimeout } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { pino } from 'pino';
import { ALONGSIDE_PREFIX } from '../../src/api/labels.ts';
import { hasStatus } from '../../src/kube/errors.ts';
import { Informer } from '../../src/kube/informer.ts';
import { clusterRoleBindings, clusterRoles, crds, roleBindings, roles } from '../../src/meta/builtin.ts';
import { crdNameOf, groupOf } from '../support/bundles.ts';
import { playOperators } from './operators.ts';
import { ALLOWED, EXTENSIBLE, PACKAGES, releaseOf } from './packages.ts';
import { annexOf, TEAMS } from './story.ts';

const DATA_INTERVAL_MS = 500;

// What every policy allows: an operator's own condition and certificate, and what serving a webhook takes.
const OWN_OBJECTS = /^(operatorconditions \w+\.v[\d.]+|secrets \w+-service-cert)$/;
const FOR_SERVERS = ['system:auth-delegator', 'extension-apiserver-authentication-reader'];

export function keepWatch({ client }) {
  const violations = new Set<string>();
  const report = (violation) => void violations.add(violation);
  const ending = new AbortController();
  const watches: Promise<unknown>[] = [];
  function watch(resource) {
    const informer = new Informer<any>(client, resource, {
      log: pino({ level: 'silent' }),
      backoff: { initial: 100, max: 500 },
    });
    watches.push(informer.run(ending.signal));
    return informer;
  }

  watchPermissions(watch, report);
  watch(crds).onChange((crd, before) => {
    if (crd && before && goesBackWhileShared(crd, before))
      report(
        `Shared CRD ${crd.metadata.name} went back from release ${releaseOf(before)} to ${releaseOf(crd)}`,
      );
  });

  const ledger = new Set<any>();
  const operators = playOperators({ client }, report);
  const checkWidgets = () =>
    Promise.all(
      [...Object.keys(PACKAGES), ...EXTENSIBLE].map((pkg) => checkObjects(pkg, ledger, client, report)),
    );
  watches.push(
    (async () => {
      while (!ending.signal.aborted) await Promise.allSettled([checkWidgets(), setTimeout(DATA_INTERVAL_MS)]);
    })(),
  );

  return {
    violations,
    report,
    operators,
    /** Nothing brings back what the operators have stored, so a look after each round misses no loss. */
    checkData: () => Promise.all([checkWidgets(), operators.check()]),
    keep: (pkg, { metadata: { namespace, name, uid, ownerReferences }, spec }) =>
      ledger.add({ pkg, namespace, name, uid, spec, owner: ownerReferences?.[0] }),
    /** Takes this owner off all that is kept, so that a fault can delete it without taking data along. */
    async disown(uid) {
      const widgets = [...ledger].filter(({ owner }) => owner?.uid === uid);
      for (const { pkg, resource, ...name } of [...widgets, ...operators.dependentsOf(uid)]) {
        const served = resource ?? (await widgetsOf(pkg, client));
        const patch = served && client.patch(served, name, { metadata: { ownerReferences: null } });
        await patch?.catch(async (error) => {
          // A 404 may also mean that the version is no longer served, and the caller then tries again.
          if (
            !hasStatus(error, 404) ||
            (await client.list(served)).some(({ metadata }) => metadata.uid === name.uid)
          )
            throw error;
        });
      }
    },
    /** For objects whose deletion has been asked for. */
    release: (matches) => ledger.forEach((stored) => matches(stored) && ledger.delete(stored)),
    stop() {
      ending.abort();
      return Promise.all(watches);
    },
  };
}

/** In their newest version, or nothing if their CRD is gone. */
async function widgetsOf(pkg, client) {
  const crd = await client.get(crds, { name: crdNameOf(pkg) });
  const apiVersion = crd && `${groupOf(pkg)}/${crd.spec.versions.findLast(({ served }) => served).name}`;
  return crd && { apiVersion, kind: 'Widget', plural: 'widgets', namespaced: true };
}

async function checkObjects(pkg, ledger, client, report) {
  const kept = [...ledger].filter((stored) => stored.pkg === pkg);
  const widgets = kept.length > 0 && (await widgetsOf(pkg, client));
  const live = widgets ? await client.list(widgets) : [];
  for (const { namespace, name, uid, spec } of kept.filter((stored) => ledger.has(stored))) {
    const found = live.find(({ metadata }) => metadata.uid === uid);
    if (!found) report(`Custom resource ${namespace}/${name} of ${pkg} is lost`);
    else if (!isDeepStrictEqual(found.spec, spec))
      report(`A field of ${namespace}/${name} of ${pkg} is lost`);
  }
}

function goesBackWhileShared(crd, before) {
  const owners = Object.entries<string>(crd.metadata.annotations ?? {}).filter(([key]) =>
    key.startsWith(ALONGSIDE_PREFIX),
  );
  const teams = new Set(owners.map(([, owner]) => owner.split('/')[0]));
  return teams.size > 1 && crd.metadata.uid === before.metadata.uid && releaseOf(crd) < releaseOf(before);
}

function watchPermissions(watch, report) {
  const [Role, ClusterRole, ...bindings] = [roles, clusterRoles, roleBindings, clusterRoleBindings].map(
    watch,
  );
  function check({ kind, metadata: { name, namespace }, roleRef, subjects = [] }) {
    if (FOR_SERVERS.includes(roleRef.name)) return;
    const { rules = [] } = { Role, ClusterRole }[roleRef.kind].get({ name: roleRef.name, namespace }) ?? {};
    for (const subject of subjects.filter((one) => one.kind === 'ServiceAccount')) {
      const team = subject.namespace ?? namespace;
      const excess = TEAMS.includes(team) && rules?.find((rule) => !isAllowed(rule, team, namespace));
      if (excess)
        report(
          `${team}/${subject.name} holds ${JSON.stringify(excess)} through ${kind} ${namespace ?? ''}/${name}`,
        );
    }
  }
  for (const informer of bindings) informer.onChange((binding) => binding && check(binding));
  for (const informer of [Role, ClusterRole]) {
    informer.onChange((role) => {
      for (const binding of bindings.flatMap((all) => all.list()))
        if (binding.roleRef.name === role?.metadata.name) check(binding);
    });
  }
}

function isAllowed(rule, team, namespace) {
  const isOwn = namespace === team && OWN_OBJECTS.test(`${rule.resources} ${rule.resourceNames}`);
  const allowed = [
    ...ALLOWED.cluster,
    ...([team, annexOf(team)].includes(namespace) ? ALLOWED.namespaced : []),
  ];
  return isOwn || allowed.some((other) => isDeepStrictEqual({ ...rule }, other));
}
