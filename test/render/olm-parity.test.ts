// Repeats the installs that were recorded from OLM, and compares every field of every object.
import { existsSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { canonicalJson } from '../../src/meta/hash.ts';
import { isRecord } from '../../src/meta/object.ts';
import { packagePath } from '../../src/package.ts';
import { useCluster } from '../support/cluster.ts';
import { catalogSource } from '../support/team.ts';

const RECORDING = packagePath('../shared/answers/installed-by-olm.json');
const INPUTS = ['Namespace', 'OperatorGroup', 'Subscription'];
/** Their content is status, which the tests of the controllers cover. */
const NOT_COMPARED = ['CatalogSource', 'InstallPlan', 'Operator'];

/** Matched against "Kind namespace/name .path: what OLM has -> what Steward has". */
const DELIBERATE: Record<string, RegExp> = {
  'CSVs are not copied': /^ClusterServiceVersion \S+ : .* -> absent$/,
  "so a target's roles belong to the original":
    /^Role(Binding)? team-b-apps\/\S+ \.metadata\.(ownerReferences: .* -> absent|labels\.olm\.owner\.namespace: .* -> "team-b")$/,
  "a CSV has Steward's finalizer in place of OLM's":
    /^ClusterServiceVersion .* \.metadata\.finalizers\.0: .* -> "operator-steward\.io\/removal"$/,
  'a shipped ConfigMap names its owner in an annotation, which a restore cannot make stale':
    /^ConfigMap .* \.metadata\.(ownerReferences: .* -> absent$|annotations\.operatorframework\.io\/installed-alongside-\w+: absent ->)/,
  "a CSV is stored without Go's zero values and defaults":
    /^ClusterServiceVersion .* \.spec\.\S+: (\{\}|\{"enabled":false\}|"TCP") -> absent$/,
  'spec.replaces follows the catalog, and the recording shows none':
    /^ClusterServiceVersion .* \.spec\.replaces: absent ->/,
  'webhook configurations have stable names': /^\w+WebhookConfiguration .* \.metadata\.(name|generateName): /,
  'the hashes of Go structs are not reproduced':
    /\.labels\.olm\.(deployment-spec|webhook-description)-hash: ".*" -> ".*"$/,
  'Steward has marks of its own': /\.metadata\.(labels|annotations)\.operator-steward\.io\/\S+: absent ->/,
  'whatever is outside the namespace names its owners, so that it can be shared and removed':
    /^(ClusterRole\w*|\w+WebhookConfiguration|Role\w* (team-b-apps|kube-system)).*\.metadata\.(annotations\.operatorframework\.io\/installed-alongside-\w+|labels\.(olm\.owner\S*|operators\.coreos\.com\/\S+)): absent ->/,
  'a certificate lists the authorities that are still trusted': /^Secret .* \.data\.trusted\.crt: absent ->/,
  'an OperatorCondition is labelled as managed': /^OperatorCondition .*\.labels\.olm\.managed: absent ->/,
  'it and its role are owned by the CSV, like everything else':
    /^(OperatorCondition|Role|RoleBinding) \S+\.v[\d.]+ \.metadata\.ownerReferences\.0\./,
  'they list each account once':
    /^(OperatorCondition|RoleBinding) \S+\.v[\d.]+ \.(spec\.serviceAccounts|subjects)\.\d: .* -> absent$/,
  'and with its namespace': /^RoleBinding \S+\.v[\d.]+ \.subjects\.\d\.namespace: absent ->/,
  'the kind of an owner is spelt as Kubernetes does':
    /\.kind: "customresourcedefinition" -> "CustomResourceDefinition"$/,
};

describe.skipIf(!existsSync(RECORDING))('the installs that OLM made', () => {
  const cluster = useCluster({ catalogRoot: packagePath('../shared/corpus'), admissionWebhooks: false });

  test('differ only on purpose', { timeout: 300_000 }, async () => {
    const { items } = JSON.parse(readFileSync(RECORDING, 'utf8'));
    const recorded = items.filter(({ kind }) => !NOT_COMPARED.includes(kind));
    const kinds = [...new Set(recorded.map(({ kind }) => kind))];
    const everything = async () => (await Promise.all(kinds.map((kind) => cluster.list(kind)))).flat();
    const before = new Set((await everything()).map(nameOf));

    await cluster.in('olm').apply(catalogSource('bench', 'operators'));
    await repeat(recorded);
    const differences = async () => {
      const made = (await everything()).filter(
        (object) => !before.has(nameOf(object)) && object.metadata.namespace !== 'olm',
      );
      return compare(comparable(recorded), comparable(made));
    };
    const patterns = Object.entries(DELIBERATE);
    const unexplained = async () =>
      (await differences()).filter((line) => !patterns.some(([, pattern]) => pattern.test(line)));
    await expect.poll(unexplained, { interval: 1000 }).toEqual([]);
    const found = await differences();
    expect(patterns.filter(([, pattern]) => !found.some((line) => pattern.test(line)))).toEqual([]);
  });

  async function repeat(recorded) {
    for (const input of INPUTS) {
      for (const { apiVersion, kind, metadata, spec } of recorded.filter((object) => object.kind === input)) {
        await cluster
          .in(metadata.namespace)
          .apply({ apiVersion, kind, metadata: { name: metadata.name }, spec });
      }
    }
    const installed = recorded
      .filter(({ kind }) => kind === 'Subscription')
      .map(({ status }) => status.installedCSV);
    const phases = async () => {
      for (const { metadata, spec } of await cluster.list('InstallPlan')) {
        if (spec.approved || !installed.includes(spec.clusterServiceVersionNames[0])) continue;
        await cluster
          .in(metadata.namespace)
          .patch('InstallPlan', metadata.name, { spec: { approved: true } });
      }
      return (await cluster.list('ClusterServiceVersion')).map(({ status }) => status?.phase);
    };
    await expect.poll(phases, { timeout: 180_000, interval: 500 }).toEqual(installed.map(() => 'Succeeded'));
  }
});

function nameOf({ kind, metadata: { namespace = '', name }, webhooks }: any) {
  return `${kind} ${namespace}/${webhooks?.[0].name ?? name}`;
}

/** By name, and without what is new in every cluster: ids, times, addresses and key material. */
function comparable(objects) {
  const groups = objects.filter(({ kind }) => kind === 'OperatorGroup').map(({ metadata }) => metadata);
  return Object.fromEntries(
    objects.map(({ status: _status, ...object }) => {
      const { name, namespace, generateName, labels, annotations, finalizers, ownerReferences } =
        object.metadata;
      const metadata = { name, namespace, generateName, labels, annotations, finalizers, ownerReferences };
      const rules = object.aggregationRule ? sorted(object.rules) : object.rules;
      const text = JSON.stringify({ ...object, metadata, rules }, withoutChance);
      return [
        nameOf(object),
        JSON.parse(groups.reduce((named, group) => named.replaceAll(group.uid, group.name), text)),
      ];
    }),
  );
}

function withoutChance(key, value) {
  if (key === 'operatorframework.io/properties') return sorted(JSON.parse(value).properties);
  if (key === 'clusterRoleSelectors') return sorted(value);
  const isFresh = /^(uid|clusterIPs?|caBundle|olmcahash|olmCAKey|tls\.(crt|key)|trusted\.crt)$/.test(key);
  return isFresh && value !== undefined && !isRecord(value) ? 'present' : value;
}

function sorted(list) {
  return list?.map(canonicalJson).sort();
}

function compare(theirs, ours, path = ''): string[] {
  const isBranch = (value) => typeof value === 'object' && value !== null;
  const isMap = /\.(labels|annotations)$/.test(path);
  if (isMap || (isBranch(theirs) && isBranch(ours))) {
    const keys = new Set([...Object.keys(theirs ?? {}), ...Object.keys(ours ?? {})]);
    return [...keys].flatMap((key) =>
      compare(theirs?.[key], ours?.[key], path ? `${path}.${key}` : `${key} `),
    );
  }
  const shown = (value) => JSON.stringify(value)?.slice(0, 120) ?? 'absent';
  return theirs === ours ? [] : [`${path}: ${shown(theirs)} -> ${shown(ours)}`];
}
