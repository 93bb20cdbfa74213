import { type Conversion, type Crd, services } from '../meta/builtin.ts';
import { stamped } from '../meta/object.ts';
import { isKind } from '../meta/resource.ts';
import { clientConfigFor } from './endpoints.ts';
import { filledCrd } from './extension/placeholders.ts';
import { componentLabels, type Installation, type Rendered } from './installation.ts';

export function renderCrds(installation: Installation): Rendered[] {
  return (installation.bundle?.crds ?? []).map((crd) => ({
    purpose: 'crd',
    object: renderCrd(crd, installation),
  }));
}

export function renderCrd(shipped: Crd, installation: Installation): Crd {
  const crd = installation.bundle?.extended ? filledCrd(shipped, installation) : shipped;
  const conversion = declaredConversion(crd, installation) ?? shippedConversion(crd, installation);
  return stamped({ ...crd, spec: { ...crd.spec, conversion } }, { labels: componentLabels(installation) });
}

export function declaredConversion({ metadata }: Crd, installation: Installation): Conversion | undefined {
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
