import { expect, test } from 'vitest';
import { asksForRetry, missingBaselines, retryBaselineOf } from '../../src/lifecycle/retry.ts';
import { contextOf, revision, subscription } from './world.ts';

const memory = (size) => ({ config: { resources: { limits: { memory: size } } } });
const patches = { patches: [{ target: { kind: 'Deployment' }, patch: { spec: { replicas: 2 } } }] };
const UNHEALTHY = { to: 'shop.v1.0.0', cause: 'Unhealthy', message: '' } as const;

test.each([
  ['nothing changes', memory('1Gi'), memory('1Gi'), false],
  ['another field changes', {}, { channel: 'fast' }, false],
  ['config is added', {}, memory('1Gi'), true],
  ['config changes', memory('1Gi'), memory('2Gi'), true],
  ['config is removed', memory('1Gi'), {}, true],
  ['patches are added', memory('1Gi'), { ...memory('1Gi'), ...patches }, true],
])('a rolled-back version is tried again or not when %s', (_, before, after, expected) => {
  const rollback = { ...UNHEALTHY, ...retryBaselineOf(subscription(before)) };
  expect(asksForRetry(subscription(after), rollback)).toBe(expected);
});

test('a rollback that recorded no overrides is tried again only for a later change', async () => {
  const present = subscription(memory('1Gi'));
  const { cluster } = await contextOf(
    revision(2, { rollback: UNHEALTHY }),
    revision(3, { rollback: { ...UNHEALTHY, cause: 'Requested' } }),
    revision(4, { rollback: { ...UNHEALTHY, overrides: '' } }),
  );
  const missing = missingBaselines(present, cluster);
  expect(missing.map((found) => found.revision.spec.version)).toEqual(['2.0.0']);
  expect(asksForRetry(present, UNHEALTHY)).toBe(false);
  expect(asksForRetry(present, missing[0].rollback)).toBe(false);
  expect(asksForRetry(subscription(memory('2Gi')), missing[0].rollback)).toBe(true);
});
