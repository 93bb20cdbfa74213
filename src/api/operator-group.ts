import * as z from 'zod';
import {
  condition,
  integer,
  type Kind,
  labelSelector,
  type NamespacedObject,
  objectReference,
  observedStatus,
  optionalFields,
  text,
  texts,
  time,
} from './schema.ts';

const namespaceSet = texts.meta({ 'x-kubernetes-list-type': 'set' });

const spec = optionalFields({
  targetNamespaces: namespaceSet.describe('The namespaces that the operators watch. Wins over selector.'),
  selector: labelSelector.describe(
    'Picks the targets by label. With neither field, all namespaces are targets.',
  ),
  serviceAccountName: text.describe(
    'Installs are written as this ServiceAccount, and so within its permissions.',
  ),
  staticProvidedAPIs: z.boolean().describe('The olm.providedAPIs annotation is never changed.'),
  upgradeStrategy: z.enum(['Default', 'TechPreviewUnsafeFailForward']).default('Default'),
});

const status = optionalFields({
  namespaces: namespaceSet.describe('The targets. A single empty name stands for all namespaces.'),
  serviceAccountRef: objectReference,
  conditions: z.array(condition),
  observedGeneration: integer,
  lastUpdated: time,
});

const schema = z.object({
  spec: spec.default({ upgradeStrategy: 'Default' }),
  status: observedStatus(status),
});

export type OperatorGroup = NamespacedObject<typeof schema>;
export type OperatorGroupStatus = z.infer<typeof status>;

export const operatorGroups: Kind<OperatorGroup> = {
  apiVersion: 'operators.coreos.com/v1',
  olderVersions: ['v1alpha2'],
  kind: 'OperatorGroup',
  plural: 'operatorgroups',
  namespaced: true,
  shortNames: ['og'],
  description: 'Says which namespaces the operators of this namespace watch and have permissions in.',
  schema,
};
