// A controller beside Steward, which edits what the operators ship. It makes an edit again wherever it is missing, and
// reports each one that was undone, since the final state alone would not show that.
import { setTimeout } from 'node:timers/promises';
import { pino } from 'pino';
import { Informer } from '../../src/kube/informer.ts';
import { configMaps, crds, serviceAccounts, validatingWebhooks } from '../../src/meta/builtin.ts';
import { crdNameOf } from '../support/bundles.ts';
import { configOf, EXTENSIBLE, PACKAGES } from './packages.ts';
import { seededRandom } from './random.ts';

export const SECOND_WRITER = 'second-writer';

/** As AKS adds to every webhook. */
const NOT_CONTROL_PLANE = { key: 'control-plane', operator: 'NotIn', values: ['true'] };

const fieldsOf = (crd) => crd.spec.versions[0].schema.openAPIV3Schema.properties.spec.properties;

const EDITS = {
  'ConfigMap key': {
    resource: configMaps,
    selects: ({ metadata: { name } }) => Object.keys(PACKAGES).map(configOf).includes(name),
    isIn: ({ data }) => data?.logLevel === 'debug',
    make: ({ data }) => (data.logLevel = 'debug'),
  },
  'pull secret': {
    resource: serviceAccounts,
    selects: ({ metadata: { name } }) => name in PACKAGES,
    isIn: ({ imagePullSecrets }) => imagePullSecrets?.some(({ name }) => name === 'mirror'),
    make: (account) => (account.imagePullSecrets ??= []).push({ name: 'mirror' }),
  },
  'selector expression': {
    resource: validatingWebhooks,
    // Steward empties a configuration before it deletes it.
    selects: ({ webhooks }) => webhooks !== undefined,
    isIn: ({ webhooks: [{ namespaceSelector }] }) =>
      namespaceSelector.matchExpressions?.some(({ key }) => key === NOT_CONTROL_PLANE.key),
    make: ({ webhooks: [{ namespaceSelector }] }) =>
      (namespaceSelector.matchExpressions ??= []).push(NOT_CONTROL_PLANE),
  },
  'CRD field': {
    resource: crds,
    selects: ({ metadata: { name } }) => EXTENSIBLE.map(crdNameOf).includes(name),
    isIn: (crd) => 'note' in fieldsOf(crd),
    make: (crd) => (fieldsOf(crd).note = { type: 'string' }),
  },
};

/** `onWrite` is called for every attempt, so a cluster in which this controller has work left is never quiet. */
export function runSecondWriter({ client }, { seed, report, onWrite }) {
  const ending = new AbortController();
  const writer = client.writingAs(SECOND_WRITER).withSignal(ending.signal);
  /** How often each edit has been made. */
  const tally = {};
  /** By uid. The other kinds hold no data, and may be deleted with their edits. */
  const editedConfigMaps = new Map();

  async function keepUp(title, { resource, selects, isIn, make }) {
    const informer = new Informer<any>(client, resource, {
      log: pino({ level: 'silent' }),
      backoff: { initial: 100, max: 500 },
    });
    informer.onChange((object, before) => {
      if (!before || !selects(object ?? before) || !selects(before) || !isIn(before)) return;
      const { uid, namespace = '', name } = before.metadata;
      if (object?.metadata.uid === uid ? !isIn(object) : editedConfigMaps.has(uid))
        report(`The second writer's ${title} in ${namespace}/${name} is lost`);
    });
    const watching = informer.run(ending.signal);

    async function edit(object) {
      const edited = structuredClone(object);
      make(edited);
      onWrite();
      // The resourceVersion in the patch keeps it from undoing a later write of Steward's.
      const metadata = { resourceVersion: object.metadata.resourceVersion };
      await writer.patch(resource, object.metadata, { ...edited, metadata, status: undefined });
      tally[title] = (tally[title] ?? 0) + 1;
      if (resource === configMaps) editedConfigMaps.set(object.metadata.uid, object.metadata);
    }
    const random = seededRandom(`${seed} ${title}`);
    while (!ending.signal.aborted) {
      const due = informer.list().filter((object) => selects(object) && !isIn(object));
      await Promise.allSettled(due.map(edit));
      await setTimeout(random.between(20, 600));
    }
    await watching;
  }

  const running = Promise.all(Object.entries<any>(EDITS).map(([title, edit]) => keepUp(title, edit)));
  return {
    tally,
    /** For ConfigMaps whose deletion has been asked for. */
    release: (matches) =>
      editedConfigMaps.forEach((metadata, uid) => matches(metadata) && editedConfigMaps.delete(uid)),
    stop: () => (ending.abort(), running),
  };
}
