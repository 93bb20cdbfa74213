// A Pipe task runs a pod and keeps some of its files. KUDO's manager copies them out; here a Job does, with kubectl.
import { posix } from 'node:path';
import { RBAC_GROUP, roleBindings, roles, serviceAccounts } from '../../meta/builtin.ts';
import { shortened } from '../../meta/hash.ts';
import type { Manifest } from '../../meta/object.ts';
import { typeOf } from '../../meta/resource.ts';
import { recordAt, recordsAt, textAt } from '../../meta/strings.ts';
import { jobs } from '../../meta/workloads.ts';
import type { Task } from './package.ts';

interface Artifact {
  key: string;
  /** The name of the ConfigMap or Secret. */
  name: string;
  kind: string;
  file: string;
  isEnvFile: boolean;
}

export function artifactsOf(instance: string, { name: task, spec }: Task): Artifact[] {
  return spec.list('pipe').map((pipe) => {
    const key = pipe.get('key').requiredText();
    const kind = pipe.get('kind').requiredText();
    if (kind !== 'Secret' && kind !== 'ConfigMap')
      throw pipe.get('kind').error(`is "${kind}"`, 'Use Secret or ConfigMap.');
    const envFile = pipe.get('envFile').text();
    return {
      key,
      kind,
      name: dnsName(instance, task, key),
      file: envFile ?? pipe.get('file').requiredText(),
      isEnvFile: !!envFile,
    };
  });
}

function dnsName(...parts: string[]): string {
  return shortened(
    parts
      .join('-')
      .toLowerCase()
      .replace(/[^a-z0-9]+/g, '-'),
    52,
  );
}

/** The Job, and a ServiceAccount that may write only these artifacts. */
export function pipeObjects(instance: string, task: Task, pod: unknown, image: string): Manifest[] {
  const name = dnsName(instance, task.name, 'pipe');
  const artifacts = artifactsOf(instance, task);
  const spec = recordAt(pod, 'spec');
  const producers = recordsAt(spec, 'initContainers');
  if (producers.length === 0)
    throw task.spec
      .get('pod')
      .error('names a pod with no init container', 'Add the one that writes the files.');

  // The kubectl image has no shell, so each command is a container of its own.
  const commands = artifacts.flatMap(({ name: artifact, kind, file, isEnvFile }) => [
    ['delete', kind.toLowerCase(), artifact, '--ignore-not-found', '--wait=false'],
    [
      'create',
      ...(kind === 'Secret' ? ['secret', 'generic'] : ['configmap']),
      artifact,
      isEnvFile ? `--from-env-file=${file}` : `--from-file=${posix.basename(file)}=${file}`,
    ],
  ]);
  const volumeMounts = recordsAt(producers[0], 'volumeMounts');
  const containers = commands.map((args, at) => ({
    name: `pipe-${at + 1}`,
    image,
    command: ['kubectl'],
    args,
    volumeMounts,
  }));
  const own = textAt(spec, 'serviceAccountName');
  const template = {
    metadata: { labels: recordAt(pod, 'metadata', 'labels') },
    spec: {
      ...spec,
      serviceAccountName: own ?? name,
      restartPolicy: 'Never',
      initContainers: [...producers, ...containers.slice(0, -1)],
      containers: containers.slice(-1),
    },
  };
  const resources = [...new Set(artifacts.map(({ kind }) => `${kind.toLowerCase()}s`))];
  const rules = [
    { apiGroups: [''], resources, verbs: ['create'] },
    {
      apiGroups: [''],
      resources,
      verbs: ['delete'],
      resourceNames: artifacts.map((artifact) => artifact.name),
    },
  ];
  const subjects = [{ kind: serviceAccounts.kind, name: own ?? name }];
  return [
    ...(own ? [] : [{ ...typeOf(serviceAccounts), metadata: { name } }]),
    { ...typeOf(roles), metadata: { name }, rules },
    {
      ...typeOf(roleBindings),
      metadata: { name },
      roleRef: { apiGroup: RBAC_GROUP, kind: roles.kind, name },
      subjects,
    },
    { ...typeOf(jobs), metadata: { name }, spec: { template } },
  ];
}
