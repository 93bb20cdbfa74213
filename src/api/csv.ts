import type { V1DeploymentSpec } from '@kubernetes/client-node';
import * as z from 'zod';
import { csvStatus, type CsvStatus } from './csv-status.ts';
import {
  anyValue,
  embedded,
  icon,
  integer,
  intOrString,
  type Kind,
  labelSelector,
  type NamespacedObject,
  optionalFields,
  policyRule,
  text,
  textMap,
  texts,
} from './schema.ts';

const descriptors = z.array(
  optionalFields({ displayName: text, description: text, 'x-descriptors': texts, value: anyValue }).extend({
    path: text,
  }),
);

const displayedApi = optionalFields({
  displayName: text,
  description: text,
  resources: z.array(z.object({ name: text, kind: text, version: text })),
  specDescriptors: descriptors,
  statusDescriptors: descriptors,
  actionDescriptors: descriptors,
});

const crdDescription = displayedApi.extend({ name: text, version: text, kind: text });

const apiServiceDescription = crdDescription.extend({
  group: text,
  deploymentName: text.optional(),
  containerPort: integer.optional(),
});

const named = z.array(embedded({ name: text })).optional();
const container = embedded({ env: named, envFrom: z.array(embedded()).optional(), volumeMounts: named });

const deploymentSpec = embedded<V1DeploymentSpec>({
  selector: labelSelector,
  template: embedded({
    metadata: embedded({ labels: textMap.optional(), annotations: textMap.optional() }).optional(),
    spec: embedded({
      containers: z.array(container),
      serviceAccountName: text.optional(),
      volumes: named,
      tolerations: z.array(embedded()).optional(),
    }).optional(),
  }),
});

const deployment = z.object({ name: text, spec: deploymentSpec, label: textMap.optional() });
const permission = z.object({ serviceAccountName: text, rules: z.array(policyRule) });

const webhook = optionalFields({
  deploymentName: text,
  containerPort: integer.min(1).max(65535).default(443),
  targetPort: intOrString,
  webhookPath: text,
  rules: z.array(
    optionalFields({
      apiGroups: texts,
      apiVersions: texts,
      operations: texts,
      resources: texts,
      scope: text,
    }),
  ),
  failurePolicy: text,
  matchPolicy: text,
  objectSelector: labelSelector,
  timeoutSeconds: integer,
  reinvocationPolicy: text,
  conversionCRDs: texts,
}).extend({
  type: z.enum(['ValidatingAdmissionWebhook', 'MutatingAdmissionWebhook', 'ConversionWebhook']),
  generateName: text,
  admissionReviewVersions: texts,
  sideEffects: text,
});

const link = optionalFields({ name: text, url: text });

const spec = optionalFields({
  description: text,
  maturity: text,
  keywords: texts,
  maintainers: z.array(optionalFields({ name: text, email: text })),
  provider: link,
  links: z.array(link),
  icon: z.array(icon),
  version: text,
  release: text.max(20),
  replaces: text.describe('The ClusterServiceVersion in this namespace to take over from.'),
  skips: texts,
  minKubeVersion: text,
  installModes: z.array(z.object({ type: text, supported: z.boolean() })),
  customresourcedefinitions: optionalFields({
    owned: z.array(crdDescription),
    required: z.array(crdDescription),
  }),
  apiservicedefinitions: optionalFields({
    owned: z.array(apiServiceDescription),
    required: z.array(apiServiceDescription),
  }),
  webhookdefinitions: z.array(webhook),
  nativeAPIs: z.array(z.object({ group: text, version: text, kind: text })),
  relatedImages: z.array(z.object({ name: text, image: text })),
  labels: textMap,
  annotations: textMap,
  selector: labelSelector,
  cleanup: z.object({ enabled: z.boolean() }),
}).extend({
  displayName: text,
  install: z.object({
    strategy: text,
    spec: z
      .object({
        deployments: z.array(deployment),
        permissions: z.array(permission).optional(),
        clusterPermissions: z.array(permission).optional(),
      })
      .optional(),
  }),
});

const schema = z.object({ spec, status: csvStatus.optional() });

export type Csv = NamespacedObject<typeof schema>;
export type CsvDeployment = z.infer<typeof deployment>;
export type Permission = z.infer<typeof permission>;
export type WebhookDefinition = z.input<typeof webhook>;

export const csvs: Kind<Csv> = {
  apiVersion: 'operators.coreos.com/v1alpha1',
  kind: 'ClusterServiceVersion',
  plural: 'clusterserviceversions',
  namespaced: true,
  shortNames: ['csv', 'csvs'],
  description: 'One version of an operator, installed in a namespace.',
  columns: [
    { name: 'Display', jsonPath: '.spec.displayName' },
    { name: 'Version', jsonPath: '.spec.version' },
    { name: 'Release', jsonPath: '.spec.release' },
    { name: 'Replaces', jsonPath: '.spec.replaces' },
    { name: 'Phase', jsonPath: '.status.phase' },
  ],
  schema,
};

export function hasSucceeded(csv: Pick<Csv, 'status'> | undefined): boolean {
  return csv?.status?.phase === 'Succeeded';
}

export function hasFailed(csv: Csv | undefined): boolean {
  return csv?.status?.phase === 'Failed';
}

/** Whether the CSV has stopped repairing its objects, because a successor is taking over. */
export function isBeingReplaced({ status }: Csv): boolean {
  return status?.phase === 'Replacing' || status?.phase === 'Deleting';
}

/** The history has only the last transitions. It counts for a status that OLM or release 0.1.0 wrote last. */
export function hasRun({ status }: Pick<Csv, 'status'>): boolean {
  const states = [status, ...(status?.conditions ?? [])];
  return status?.firstSucceededTime !== undefined || states.some((state) => state?.phase === 'Succeeded');
}

/** The CSV's violations of its TeamPolicies, whether they block it or are only reported. */
export function violationsOf({ status }: Csv): Pick<CsvStatus, 'reason' | 'message' | 'policies'>[] {
  return [status ?? {}, ...(status?.warnings ?? [])].filter(({ reason }) => reason === 'PolicyViolation');
}

export function deploymentsOf({ spec }: Csv): CsvDeployment[] {
  return spec.install.spec?.deployments ?? [];
}

export function accountsOf({ spec }: Csv): string[] {
  const { permissions = [], clusterPermissions = [] } = spec.install.spec ?? {};
  const names = [...permissions, ...clusterPermissions].map(
    ({ serviceAccountName }) => serviceAccountName || 'default',
  );
  return [...new Set(names)].sort();
}
