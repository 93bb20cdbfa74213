// Changes a CRD's storage version, and waits until the API server really writes it.
// The server learns of the change through a watch of its own, and lets requests under way end with the old one.
import { createHash } from 'node:crypto';
import { storageVersion } from '../../check/crd/versions.ts';
import type { KubeClient } from '../../kube/client.ts';
import { ignoring } from '../../kube/errors.ts';
import { LEASES } from '../../kube/lease.ts';
import { apiPath } from '../../kube/paths.ts';
import { backoffDelay, pause } from '../../kube/timing.ts';
import { type Crd, servedVersions } from '../../meta/builtin.ts';
import type { KubeObject } from '../../meta/object.ts';
import type { Resource } from '../../meta/resource.ts';
import { resourceOf } from '../../state/stored-objects.ts';
import type { LiveCrd } from './live-crd.ts';

/** What Kubernetes itself allows for a new CRD to reach all API servers. */
export const GRACE_MS = 5000;
/** The server gives requests two minutes to end before it closes the old storage regardless. */
const RELOAD_SECONDS = 130;
const DISCOVERY_ATTEMPTS = 40;

const API_SERVERS = {
  namespace: 'kube-system',
  labelSelector: 'apiserver.kubernetes.io/identity=kube-apiserver',
};

interface StorageChange {
  client: KubeClient;
  crd: LiveCrd;
  to: string;
  /** A served version. */
  through: string;
  signal: AbortSignal;
}

export async function storeIn(change: StorageChange): Promise<void> {
  const { client, crd, to, through, signal } = change;
  const resource = resourceOf(crd.current, through);
  const hasSeenSwitch =
    storageVersion(crd.current) !== to &&
    (await changeAndAwaitReload(client, resource, () => crd.setVersions(storingIn(crd.current, to))));
  await untilDiscovered(change);

  // There is no way to see whether other API servers have switched, or how long ago an earlier switch was made.
  if (!hasSeenSwitch || !(await isOnlyServer(client))) await pause(GRACE_MS, signal);
  signal.throwIfAborted();
}

/** A version that the CRD lacks is added unserved, with a schema that loses nothing. */
function storingIn({ spec: { versions } }: Crd, to: string): Crd['spec']['versions'] {
  const openAPIV3Schema = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };
  const added = versions.some(({ name }) => name === to)
    ? []
    : [{ name: to, served: false, schema: { openAPIV3Schema } }];
  return [...versions, ...added].map((version) => ({ ...version, storage: version.name === to }));
}

/**
 * Makes the change with a watch open. The server ends that watch when it closes the old storage, which is after
 * the last write through it. False if the watch broke, or ended too early to mean that.
 */
export async function changeAndAwaitReload(
  client: KubeClient,
  resource: Resource<KubeObject>,
  change: () => Promise<void>,
): Promise<boolean> {
  const { resourceVersion } = await client.count(resource);
  const done = new AbortController();
  let isChanged = false;
  let onOpen = () => {};
  const opened = new Promise<void>((resolve) => (onOpen = resolve));
  // No object has this name, so the watch gives nothing but bookmarks.
  const options = {
    resourceVersion,
    fieldSelector: 'metadata.name=-',
    timeoutSeconds: RELOAD_SECONDS,
    onOpen,
  };
  const watch = async () => {
    for await (const _ of client.withSignal(done.signal).watch(resource, options));
    return isChanged;
  };
  const ended = watch().catch(() => false);
  try {
    await Promise.race([opened, ended]);
    await change();
    isChanged = true;
    return await ended;
  } finally {
    done.abort();
  }
}

/** Discovery gives a hash of the storage version that the server knows of, or none if that is not served. */
async function untilDiscovered({ client, crd, to, through, signal }: StorageChange): Promise<void> {
  const { apiVersion, kind, plural } = resourceOf(crd.current, to);
  const hash = createHash('sha256').update(`${apiVersion}/${kind}`).digest().toString('base64', 0, 8);
  const accepted = servedVersions(crd.current).includes(to) ? [hash] : [hash, undefined];
  const path = apiPath(resourceOf(crd.current, through).apiVersion);

  for (let attempt = 1; attempt <= DISCOVERY_ATTEMPTS; attempt++) {
    const { resources } = await client.getPath<{
      resources: { name: string; storageVersionHash?: string }[];
    }>(path);
    if (
      resources.some(
        ({ name, storageVersionHash }) => name === plural && accepted.includes(storageVersionHash),
      )
    )
      return;
    await pause(backoffDelay({ initial: 50, max: 2000 }, attempt), signal);
    await crd.refresh();
  }
  throw new Error(`the API server has not begun to store ${plural} as ${apiVersion}`);
}

export async function isOnlyServer(client: KubeClient): Promise<boolean> {
  const servers = await client.list(LEASES, { ...API_SERVERS, metadataOnly: true }).catch(ignoring(403));
  return servers?.length === 1;
}
