import * as z from 'zod';
import { type ClusterObject, condition, type Kind, optionalFields, text } from './schema.ts';

const schema = optionalFields({
  spec: optionalFields({
    features: optionalFields({ disableCopiedCSVs: z.boolean(), packageServerSyncInterval: text }),
  }),
  status: optionalFields({ conditions: z.array(condition) }),
});

type OlmConfig = ClusterObject<typeof schema>;

export const olmConfigs: Kind<OlmConfig> = {
  apiVersion: 'operators.coreos.com/v1',
  kind: 'OLMConfig',
  plural: 'olmconfigs',
  namespaced: false,
  description: 'Settings for the whole cluster.',
  schema,
};
