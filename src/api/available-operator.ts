import * as z from 'zod';
import { type Kind, type NamespacedObject, text, texts } from './schema.ts';

const spec = z.object({
  package: text.optional(),
  version: text,
  csv: text,
  installedIn: text.describe('The namespace that the operator runs in.'),
  apis: texts,
});

const schema = z.object({ spec });

export type AvailableOperator = NamespacedObject<typeof schema>;

export const availableOperators: Kind<AvailableOperator> = {
  apiVersion: 'operator-steward.io/v1alpha1',
  kind: 'AvailableOperator',
  plural: 'availableoperators',
  namespaced: true,
  description:
    "An operator whose scope covers this team's namespace, wherever it is installed. Only Steward writes it.",
  columns: [
    { name: 'Package', jsonPath: '.spec.package' },
    { name: 'Version', jsonPath: '.spec.version' },
    { name: 'Installed in', jsonPath: '.spec.installedIn' },
    { name: 'APIs', jsonPath: '.spec.apis', priority: 1 },
  ],
  schema,
};
