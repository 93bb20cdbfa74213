import fc from 'fast-check';
import pLimit from 'p-limit';
import { expect, test } from 'vitest';
import { ObjectValidator } from '../../src/check/crd/object-validator.ts';
import { prune, withDefaults } from '../../src/check/crd/prune.ts';
import { compareSchemas } from '../../src/check/crd/schema-changes.ts';
import { Validator } from '../../src/check/crd/validator.ts';
import { schemaOf } from '../../src/check/crd/versions.ts';
import { hasStatus } from '../../src/kube/errors.ts';
import { useWidgets } from '../apply/crd-cluster.ts';
import { editsOf, schemas, valuesFor } from './crd-arbitraries.ts';
import { object, version, widget, widgetCrd } from './crd-fixtures.ts';

const seed = Number(process.env.SEED ?? 1);
const setUp = useWidgets();
const rootOf = (schema) => schemaOf(widgetCrd([version('v1', object({ value: schema }))]), 'v1');

test('prunes, defaults and validates as the API server does', async (context) => {
  const { admin, at, group, crd, install } = await setUp(context);
  const all = fc.sample(schemas(), { seed, numRuns: 150, unbiased: true });
  const definition = crd([
    version('v1', object(Object.fromEntries(all.map((schema, n) => [`s${n}`, object({ value: schema })])))),
  ]);
  await install(definition);

  const cases = all.flatMap((schema, n) =>
    fc.sample(valuesFor(schema), { seed: seed + n, numRuns: 8, unbiased: true }).map((value) => ({
      schema,
      given: widget('w', { [`s${n}`]: { value } }, { group }),
    })),
  );
  const answers = await pLimit(4).map(cases, ({ given }) =>
    admin.create(at('v1'), given, { dryRun: true, fieldValidation: 'Ignore' }).catch((error) => {
      if (!hasStatus(error, 400, 422)) throw error;
      return { rejection: error.message };
    }),
  );

  const [root, validator] = [schemaOf(definition, 'v1'), new Validator()];
  const seen = { refused: 0, accepted: 0, pruned: 0 };
  for (const [n, { schema, given }] of cases.entries()) {
    const { value, lost } = prune(given, root);
    const decoded = withDefaults(value, root);
    const violations = await validator.violations(decoded, root);
    const { spec, rejection } = answers[n];
    const story = JSON.stringify({ schema, given: given.spec, rejection, violations });
    expect
      .soft(violations.some(({ isCertain }) => isCertain) ? undefined : decoded.spec, story)
      .toEqual(spec);
    seen[rejection ? 'refused' : lost.length > 0 ? 'pruned' : 'accepted']++;
  }
  expect(Math.min(...Object.values(seen))).toBeGreaterThan(50);
});

test('a change that is not risky has no effect on any object', async () => {
  const check = new ObjectValidator();
  const upgrades = schemas().chain((schema) =>
    fc.tuple(fc.constant(schema), editsOf(schema), valuesFor(schema)),
  );
  const harmless = async ([before, after, value]) => {
    const [origin, schema] = [rootOf(before), rootOf(after)];
    fc.pre(!compareSchemas(origin, schema).some(({ risky }) => risky));
    const stored = withDefaults(prune(widget('w', { value }), origin).value, origin);
    expect(
      await check.findings(stored, { origin, stages: [{ version: 'v1', schema, validates: true }] }),
    ).toEqual([]);
  };
  await fc.assert(fc.asyncProperty(upgrades, harmless), { seed, numRuns: 1000 });
});
