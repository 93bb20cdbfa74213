import { describe, expect, test } from 'vitest';
import { prepareGuard } from '../../src/apply/crd/conversion-guard.ts';
import { widgetCrd } from '../support/bundles.ts';

const BINDING = 'ValidatingAdmissionPolicyBinding';

/** `meanwhile` gives each object as it is at the end of the wait. */
function prepare(meanwhile) {
  const stored = new Map();
  const apply = async (_resource, object) =>
    stored.set(object.kind, { ...object, metadata: { ...object.metadata, uid: 'first' } }).get(object.kind);
  const cluster: any = {
    apis: { resourceFor: async () => ({}) },
    client: { apply },
    objects: { watch: async () => {}, find: ({ kind }) => meanwhile(stored.get(kind)) },
    signal: new AbortController().signal,
  };
  return prepareGuard(widgetCrd('shop') as any, 'home', ['home'], cluster);
}

describe.concurrent('a CRD gets its converter', () => {
  test('once its guard has stood for the whole wait', async () => {
    await expect(prepare((object) => object)).resolves.toBeUndefined();
  });

  test.each([
    ['deleted', (object) => (object.kind === BINDING ? undefined : object)],
    ['created again', (object) => ({ ...object, metadata: { ...object.metadata, uid: 'second' } })],
  ])('not if the guard was %s meanwhile', async (_, meanwhile) => {
    await expect(prepare(meanwhile)).rejects.toMatchObject({ status: 409 });
  });
});
