import * as z from 'zod';
import { condition, type Kind, type NamespacedObject, optionalFields, texts } from './schema.ts';

const spec = optionalFields({
  serviceAccounts: texts,
  deployments: texts,
  conditions: z.array(condition).describe('Written by the operator.'),
  overrides: z
    .array(condition.partial({ lastTransitionTime: true }))
    .describe("Written by an admin. They win over the operator's own conditions."),
});

const schema = optionalFields({ spec, status: optionalFields({ conditions: z.array(condition) }) });

export type OperatorCondition = NamespacedObject<typeof schema>;

export const operatorConditions: Kind<OperatorCondition> = {
  apiVersion: 'operators.coreos.com/v2',
  olderVersions: ['v1'],
  kind: 'OperatorCondition',
  plural: 'operatorconditions',
  namespaced: true,
  shortNames: ['condition'],
  description: 'Lets a running operator say whether it can be upgraded.',
  schema,
};
