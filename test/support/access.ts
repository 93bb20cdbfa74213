import { onTestFinished } from './running-test.ts';

/** What the command line holds, for the length of one test: as the admin, or as a user with these groups. */
export function accessTo(cluster, user?: string, ...groups: string[]) {
  const ending = new AbortController();
  onTestFinished(() => ending.abort());
  const warnings: string[] = [];
  return {
    client: user ? cluster.client.as({ user, groups }) : cluster.client,
    globalNamespace: 'olm',
    signal: ending.signal,
    onWarning: (message) => void warnings.push(message),
    warnings,
  };
}

/** With no namespace, for the whole cluster. */
export function grant(cluster, namespace, subject, rules) {
  const head = { apiVersion: 'rbac.authorization.k8s.io/v1', metadata: { name: subject.name } };
  const kind = namespace ? 'Role' : 'ClusterRole';
  const roleRef = { apiGroup: 'rbac.authorization.k8s.io', kind, name: subject.name };
  return cluster
    .in(namespace)
    .apply({ ...head, kind, rules }, { ...head, kind: `${kind}Binding`, roleRef, subjects: [subject] });
}
