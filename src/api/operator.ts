import * as z from 'zod';
import {
  type ClusterObject,
  type Kind,
  labelSelector,
  objectReference,
  optionalFields,
  text,
  time,
} from './schema.ts';

const condition = optionalFields({
  reason: text,
  message: text,
  lastUpdateTime: time,
  lastTransitionTime: time,
}).extend({ type: text, status: text });

const component = objectReference.extend({ conditions: z.array(condition).optional() });

const schema = optionalFields({
  spec: z.object({}),
  status: optionalFields({ components: z.object({ labelSelector, refs: z.array(component).optional() }) }),
});

export type Operator = ClusterObject<typeof schema>;
export type Component = z.infer<typeof component>;

export const operators: Kind<Operator> = {
  apiVersion: 'operators.coreos.com/v1',
  kind: 'Operator',
  plural: 'operators',
  namespaced: false,
  description: 'Lists the objects that make up one package in one namespace.',
  schema,
};
