// What a release left behind: its objects as etcd held them, and the files that it wrote.
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { gunzipSync, gzipSync } from 'node:zlib';
import { etcdOf } from './etcd.ts';

const FOLDER = fileURLToPath(new URL('fixtures', import.meta.url));
const SUFFIX = '.json.gz';
const TIMESTAMP = /"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ"/g;
/** How long ago a recording seems to have been made, whenever it is loaded. */
const AGE = 24 * 3_600_000;
/** What a control plane makes by itself, and what names the machine or only tells of the past. */
const LEFT_OUT =
  /^\/registry\/(events|leases|masterleases|ipaddresses|ranges|apiregistration.k8s.io)\/|\/kube-system\/extension-|^\/registry\/serviceaccounts\/[^/]+\/default$/;

/** Every API server reads JSON from etcd, and keeps it readable in the recording. */
export const STORE_AS_JSON = ['--storage-media-type=application/json'];

export const recordedVersions = () =>
  readdirSync(FOLDER).flatMap((name) => (name.endsWith(SUFFIX) ? name.slice(0, -SUFFIX.length) : []));

export async function storedKeys(cluster) {
  const etcd = etcdOf(cluster);
  return etcd.read().finally(etcd.close);
}

/** Keeps all that has been stored since `baseline` was read, and every file below the catalog root. */
export async function saveRecording(version, cluster, baseline: Map<string, string>) {
  const stored = [...(await storedKeys(cluster))].filter(
    ([key]) => !baseline.has(key) && !LEFT_OUT.test(key),
  );
  const objects = stored.map(([key, value]) => [
    key,
    JSON.parse(value.replaceAll(cluster.catalogRoot, '/catalogs')),
  ]);
  const files = readdirSync(cluster.catalogRoot, { recursive: true, encoding: 'utf8' })
    .filter((path) => statSync(join(cluster.catalogRoot, path)).isFile())
    .sort()
    .map((path) => [path, readFileSync(join(cluster.catalogRoot, path), 'base64')]);
  const recording = {
    format: 1,
    recordedAt: new Date().toISOString(),
    objects: Object.fromEntries(objects),
    files: Object.fromEntries(files),
  };
  writeFileSync(join(FOLDER, version + SUFFIX), gzipSync(JSON.stringify(recording), { level: 9 }));
  return recording;
}

/**
 * Puts a recording into an empty control plane. Each object keeps its uid, generation, owners and managedFields,
 * so the manager meets an upgrade and not a restore.
 */
export async function loadRecording(version, cluster) {
  const text = gunzipSync(readFileSync(join(FOLDER, version + SUFFIX))).toString();
  const shift = Date.now() - AGE - Date.parse(JSON.parse(text).recordedAt);
  const shifted = (quoted) =>
    JSON.stringify(new Date(Date.parse(JSON.parse(quoted)) + shift)).replace(/\.\d+/, '');
  const { objects, files } = JSON.parse(text.replace(TIMESTAMP, shifted));
  for (const [path, content] of Object.entries<string>(files)) {
    mkdirSync(dirname(join(cluster.catalogRoot, path)), { recursive: true });
    writeFileSync(join(cluster.catalogRoot, path), content, 'base64');
  }

  // The garbage collector is running, so no object may come before its owners.
  const etcd = etcdOf(cluster);
  const pending = new Map(Object.entries<any>(objects).map((entry) => [entry[1].metadata.uid, entry]));
  async function put(uid) {
    const [key, object] = pending.get(uid) ?? [];
    if (!pending.delete(uid)) return;
    for (const owner of object.metadata.ownerReferences ?? []) await put(owner.uid);
    await etcd.put(key, JSON.stringify(object));
  }
  try {
    const isFirst = ([, [, { kind }]]) => ['Namespace', 'CustomResourceDefinition'].includes(kind);
    for (const [uid] of [...[...pending].filter(isFirst), ...pending]) await put(uid);
  } finally {
    etcd.close();
  }
  return Object.values<any>(objects);
}
