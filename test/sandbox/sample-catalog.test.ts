import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { parse } from 'yaml';
import { packagePath } from '../../src/package.ts';
import { borrowControlPlane } from '../support/control-plane.ts';

const BUNDLES = ['keystore/1.0.0', 'keystore/1.1.0', 'keystore/2.0.0', 'lookout/1.0.0', 'storefront/1.0.0'];

function manifestOf(bundle, kind) {
  const folder = packagePath(`catalog/${bundle}/manifests`);
  return readdirSync(folder)
    .map((file) => parse(readFileSync(join(folder, file), 'utf8')))
    .find((manifest) => manifest.kind === kind);
}

let plane;
beforeAll(async () => {
  plane = await borrowControlPlane();
  await plane.kubectl(['label', 'namespace', 'default', 'pod-security.kubernetes.io/warn=restricted']);
});
afterAll(() => plane?.stop());

async function apply(object, ...flags) {
  const args = ['apply', '--server-side', '--validate=strict', '--warnings-as-errors', '-f', '-', ...flags];
  const { stderr, exitCode } = await plane.kubectl(args, { input: JSON.stringify(object) });
  return { stderr, exitCode };
}

const ACCEPTED = { stderr: '', exitCode: 0 };

test.each(BUNDLES)('%s has a valid CRD, example and restricted Deployment', async (bundle) => {
  const crd = manifestOf(bundle, 'CustomResourceDefinition');
  const { metadata, spec } = manifestOf(bundle, 'ClusterServiceVersion');
  const [example] = JSON.parse(metadata.annotations['alm-examples']);
  const [{ name, spec: workload }] = spec.install.spec.deployments;
  const deployment = { apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name }, spec: workload };

  expect(await apply(crd)).toEqual(ACCEPTED);
  expect(await apply(deployment, '--dry-run=server')).toEqual(ACCEPTED);
  await expect.poll(() => apply(example, '--dry-run=server')).toEqual(ACCEPTED);
});

test.each([
  ['1.0.0', '1.1.0'],
  ['1.1.0', '2.0.0'],
])('the schema of keystore only grows from %s to %s', (...versions) => {
  const [before, after] = versions.map((version) =>
    manifestOf(`keystore/${version}`, 'CustomResourceDefinition'),
  );
  expect(after).toMatchObject(before);
  expect(after).not.toEqual(before);
});
