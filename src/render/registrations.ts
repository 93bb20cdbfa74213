// The objects that make the API server call an operator: webhook configurations and APIServices.
import type { WebhookDefinition } from '../api/csv.ts';
import { WEBHOOK_LABEL } from '../api/labels.ts';
import { sha224Base62 } from '../api/olm-hash.ts';
import { apiServices, mutatingWebhooks, validatingWebhooks } from '../meta/builtin.ts';
import { canonicalJson, hashOf, shortened } from '../meta/hash.ts';
import type { Manifest } from '../meta/object.ts';
import { typeOf } from '../meta/resource.ts';
import { clientConfigFor } from './endpoints.ts';
import { type Installation, ownedLabels, type Rendered } from './installation.ts';

export function renderRegistrations(installation: Installation): Rendered[] {
  const admission = (installation.csv.spec.webhookdefinitions ?? [])
    .filter(({ type }) => type !== 'ConversionWebhook')
    .map((definition) => webhookConfiguration(definition, installation));
  return [...admission, ...aggregatedApis(installation)].map((object) => ({
    purpose: 'registration',
    object,
  }));
}

function webhookConfiguration(definition: WebhookDefinition, installation: Installation): Manifest {
  const { generateName, type } = definition;
  const { scope } = installation;
  const isMutating = type === 'MutatingAdmissionWebhook';
  return {
    ...typeOf(isMutating ? mutatingWebhooks : validatingWebhooks),
    metadata: {
      // The same for each version, so that an upgrade changes it in place and leaves no stale copy.
      name: `${generateName}-${hashOf([scope.namespace, installation.package], 8)}`,
      labels: {
        ...ownedLabels(installation),
        [WEBHOOK_LABEL]: shortened(generateName),
        'olm.webhook-description-hash': sha224Base62(canonicalJson(definition)),
      },
    },
    webhooks: [
      {
        name: generateName,
        clientConfig: clientConfigFor(definition, installation, definition.webhookPath),
        namespaceSelector: scope.selector,
        objectSelector: definition.objectSelector,
        rules: definition.rules,
        admissionReviewVersions: definition.admissionReviewVersions,
        sideEffects: definition.sideEffects,
        failurePolicy: definition.failurePolicy,
        matchPolicy: definition.matchPolicy,
        timeoutSeconds: definition.timeoutSeconds,
        reinvocationPolicy: isMutating ? definition.reinvocationPolicy : undefined,
      },
    ],
  };
}

function aggregatedApis(installation: Installation): Manifest[] {
  return (installation.csv.spec.apiservicedefinitions?.owned ?? []).map((definition) => {
    const { group, version } = definition;
    return {
      ...typeOf(apiServices),
      metadata: {
        name: `${version}.${group}`,
        labels: ownedLabels(installation),
        annotations: installation.overrides.config?.annotations,
      },
      spec: {
        group,
        version,
        groupPriorityMinimum: 2000,
        versionPriority: 15,
        ...clientConfigFor(definition, installation),
      },
    };
  });
}
