// Where a webhook configuration, an APIService or a CRD says what to call.
import { type Crd, definitionOf, isWebhookConfiguration } from '../../meta/builtin.ts';
import type { Manifest } from '../../meta/object.ts';
import { asText, recordAt, recordsAt, textAt } from '../../meta/strings.ts';
import { isRegistration } from './kinds.ts';

export interface Call {
  service: string;
  namespace?: string;
  /** The map that contains `service` and `caBundle`: a part of the object, not a copy. */
  config: Record<string, unknown>;
}

export function callsOf(object: Manifest): Call[] {
  const path = isRegistration(object) ? ['spec'] : ['spec', 'conversion', 'webhook', 'clientConfig'];
  const configs = isWebhookConfiguration(object)
    ? recordsAt(object, 'webhooks').map((webhook) => recordAt(webhook, 'clientConfig'))
    : [recordAt(object, ...path)];
  return configs.flatMap((config) => {
    const service = textAt(config, 'service', 'name');
    return service ? [{ service, namespace: textAt(config, 'service', 'namespace'), config }] : [];
  });
}

/** Whether it is a custom resource of the bundle's own that cannot be written without calling the operator. */
export function isServedByOperator(object: Manifest, crds: Crd[], shipped: Manifest[]): boolean {
  const crd = definitionOf(object, crds);
  if (!crd) return false;
  const covers = (names: unknown, name: string) =>
    [names].flat().some((listed) => [name, '*', '*/*'].includes(asText(listed)));
  const webhooks = shipped.filter(isWebhookConfiguration).flatMap((found) => recordsAt(found, 'webhooks'));
  const isAdmitted = (webhook: Record<string, unknown>) => {
    const rules = recordsAt(webhook, 'rules');
    // One with no rules gets them from the operator.
    return (
      rules.length === 0 ||
      rules.some(
        ({ apiGroups, resources }) =>
          covers(apiGroups, crd.spec.group) && covers(resources, crd.spec.names.plural),
      )
    );
  };
  return callsOf(crd).length > 0 || webhooks.some(isAdmitted);
}
