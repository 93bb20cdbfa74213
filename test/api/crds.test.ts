import { readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { crdOf } from '../../src/api/crd.ts';
import { KINDS } from '../../src/api/kinds.ts';
import { referenceOf } from '../../src/api/reference.ts';
import { packagePath } from '../../src/package.ts';
import { toYaml } from '../../src/text/yaml.ts';

const crds = KINDS.map(crdOf);

test.each(crds)('crds/ has the current $metadata.name', async (crd) => {
  const generated = `# Generated from src/api by \`npm run crds\`.\n${toYaml(crd)}`;
  await expect(generated).toMatchFileSnapshot(packagePath(`crds/${crd.metadata.name}.yaml`));
});

test('the API reference is current', async () => {
  await expect(referenceOf(KINDS)).toMatchFileSnapshot(packagePath('docs/api-reference.md'));
});

test('crds/ holds nothing else', () => {
  expect(readdirSync(packagePath('crds')).sort()).toEqual(
    crds.map((crd) => `${crd.metadata.name}.yaml`).sort(),
  );
});
