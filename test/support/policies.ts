import { mkdirSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { bundle, writeBundle } from './bundles.ts';
import { catalogSource, namespace } from './team.ts';

export const ANYTHING = [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }];

export const teamPolicy = (name, spec = {}) => ({
  apiVersion: 'operator-steward.io/v1alpha1',
  kind: 'TeamPolicy',
  metadata: { name },
  spec: {
    namespaceSelector: { matchLabels: { team: name } },
    members: [{ kind: 'Group', name: `${name}-devs` }],
    permissions: { namespaced: ANYTHING },
    ...spec,
  },
});

/** kubectl as one of a team's members, in its namespace. */
export function memberOf(cluster, name) {
  const kubectl = (args, input?) =>
    cluster.kubectl([`--as=${name}-member`, `--as-group=${name}-devs`, `--namespace=${name}`, ...args], {
      input,
    });
  const apply = (object) =>
    kubectl(['apply', '--server-side', '--force-conflicts', '-f=-'], JSON.stringify(object));
  return {
    kubectl,
    apply,
    /** To the catalog that `governedTeam` makes, unless the spec names another. */
    subscribe: (pkg, spec = {}) =>
      expect
        .poll(() =>
          apply({
            apiVersion: 'operators.coreos.com/v1alpha1',
            kind: 'Subscription',
            metadata: { name: pkg },
            spec: { name: pkg, source: name, sourceNamespace: 'olm', ...spec },
          }),
        )
        .toMatchObject({ exitCode: 0 }),
    patch: (target, body, ...flags) =>
      kubectl([
        'patch',
        target,
        `--type=${Array.isArray(body) ? 'json' : 'merge'}`,
        `-p=${JSON.stringify(body)}`,
        ...flags,
      ]),
    can: async (...args) => (await kubectl(['auth', 'can-i', ...args])).exitCode === 0,
  };
}

/** A namespace under a policy of its own name, and a catalog of the platform team's with these bundles. */
export async function governedTeam(cluster, name, bundles, limits = {}) {
  await cluster.apply(teamPolicy(name, limits), namespace(name, { team: name }));
  const team = await cluster.team([], { name, group: null, labels: { team: name } });
  const folder = join(cluster.catalogRoot, `for-${name}`);
  const publish = (...releases) => releases.forEach((release) => writeBundle(folder, release));
  mkdirSync(folder);
  publish(...bundles);
  await cluster.in('olm').apply(catalogSource(name, `for-${name}`));
  const packages = async () => (await cluster.in('olm').get('CatalogSource', name)).status?.packages;
  await expect.poll(packages).toBe(readdirSync(folder).length);
  await expect.poll(() => team.names('RoleBinding')).toContain(`steward-team-${name}-member`);

  const from = { source: name, sourceNamespace: 'olm' };
  return {
    ...team,
    publish,
    member: memberOf(cluster, name),
    subscribe: (pkg, spec = {}) => team.subscribe(pkg, { ...from, ...spec }),
    install: (pkg, version, spec = {}) => team.install(pkg, version, { ...from, ...spec }),
    limit: (changed) => cluster.apply(teamPolicy(name, changed)),
    /** Waits until the Subscription says why it is not Ready, in words that match. */
    expectRejection: (pkg, pattern) =>
      expect
        .poll(() => team.condition(pkg, 'Ready'))
        .toMatchObject({ status: 'False', message: expect.stringMatching(pattern) }),
  };
}

/** Its members may do anything in its namespace, as one who can use an operator's account there might. */
export async function mightyTeam(cluster, name, bundles = [bundle(name, '1.0.0')], limits = {}) {
  const team = await governedTeam(cluster, name, bundles, limits);
  await cluster.kubectl([
    '-n',
    name,
    'create',
    'rolebinding',
    'all',
    '--clusterrole=cluster-admin',
    `--group=${name}-devs`,
  ]);
  // The API server takes up a guard a moment after it is stored.
  const probes = [
    () =>
      team.member.patch(`namespace/${name}`, { metadata: { labels: { team: null } } }, '--dry-run=server'),
    () =>
      team.member.patch(
        'operatorgroup/steward-team',
        { status: { namespaces: [''] } },
        '--subresource=status',
        '--dry-run=server',
      ),
  ];
  for (const probe of probes)
    await expect.poll(probe).toMatchObject({ stderr: expect.stringContaining('TeamPolicy') });
  return team;
}

/**
 * Denies requests in a namespace, with the very words that validation has for an immutable field.
 * Returns a function that allows them again.
 */
export async function forbid(cluster, name, operation, resource, expression = 'false') {
  const resourceRules = [
    { apiGroups: ['*'], apiVersions: ['*'], operations: [operation], resources: [resource] },
  ];
  const namespaceSelector = { matchLabels: { 'kubernetes.io/metadata.name': name } };
  const validations = [
    { expression, message: `spec.selector: field is immutable (no ${operation} of ${resource})` },
  ];
  const policy = {
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'ValidatingAdmissionPolicy',
    metadata: { name },
    spec: { matchConstraints: { resourceRules, namespaceSelector }, validations },
  };
  const binding = {
    ...policy,
    kind: 'ValidatingAdmissionPolicyBinding',
    spec: { policyName: name, validationActions: ['Deny'] },
  };
  await cluster.apply(policy, binding);
  return () => cluster.delete(binding, name);
}
