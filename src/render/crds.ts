import type { Warning } from '../api/csv-status.ts';
import { type Conversion, type Crd, services } from '../meta/builtin.ts';
import { stamped } from '../meta/object.ts';
import { isKind } from '../meta/resource.ts';
import { clientConfigFor } from './endpoints.ts';
import { componentLabels, type Installation } from './installation.ts';

export function renderCrd(crd: Crd, installation: Installation): Crd {
  const conversion = declaredConversion(crd, installation) ?? shippedConversion(crd, installation);
  return stamped({ ...crd, spec: { ...crd.spec, conversion } }, { labels: componentLabels(installation) });
}

/** Says so when a CRD converts through a Service that nothing in this install provides. */
export function crdWarnings(crd: Crd, installation: Installation): Warning[] {
  const service = renderCrd(crd, installation).spec.conversion?.webhook?.clientConfig?.service;
  if (!service || declaredConversion(crd, installation)) return [];
  const message =
    `CRD ${crd.metadata.name} converts between versions through Service ${service.namespace}/${service.name}, ` +
    'but the bundle declares no conversion webhook, so no certificate is issued for it. ' +
    'Until something else sets that up, use only the stored version.';
  return [{ reason: 'BundleIrregular', message }];
}

function declaredConversion({ metadata }: Crd, installation: Installation): Conversion | undefined {
  const definition = installation.csv.spec.webhookdefinitions?.find(
    ({ type, conversionCRDs }) => type === 'ConversionWebhook' && conversionCRDs?.includes(metadata.name),
  );
  return (
    definition && {
      strategy: 'Webhook',
      webhook: {
        clientConfig: clientConfigFor(definition, installation, definition.webhookPath || '/'),
        conversionReviewVersions: definition.admissionReviewVersions,
      },
    }
  );
}

/** Authors hard-code the namespace that they test in. A Service that the bundle ships is in this one. */
function shippedConversion(
  { spec: { conversion } }: Crd,
  { bundle, scope }: Installation,
): Conversion | undefined {
  const clientConfig = conversion?.webhook?.clientConfig;
  const service = clientConfig?.service;
  const isShipped = bundle?.others.some(
    (object) => isKind(object, services) && object.metadata.name === service?.name,
  );
  if (!conversion || !service || !isShipped) return conversion ?? undefined;
  const local = { ...clientConfig, service: { ...service, namespace: scope.namespace } };
  return { ...conversion, webhook: { ...conversion.webhook, clientConfig: local } };
}
