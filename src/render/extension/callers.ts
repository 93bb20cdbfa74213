// Where a webhook configuration, an APIService or a CRD says what to call.
import { type Crd, definitionOf, isWebhookConfiguration } from '../../meta/builtin.ts';
import type { Manifest } from '../../meta/object.ts';
import { asText, recordAt, recordsAt, textAt, valueAt } from '../../meta/strings.ts';
import { DEFAULT_PORT } from '../endpoints.ts';
import { isRegistration } from './kinds.ts';

export interface Call {
  service: string;
  namespace?: string;
  port: number;
  path: string;
  /** The name of an admission webhook. */
  webhook?: string;
  /** The map that contains `service` and `caBundle`: a part of the object, not a copy. */
  config: Record<string, unknown>;
}

export function callsOf(object: Manifest): Call[] {
  const path = isRegistration(object) ? ['spec'] : ['spec', 'conversion', 'webhook', 'clientConfig'];
  const callers = isWebhookConfiguration(object)
    ? recordsAt(object, 'webhooks').map((one) => ({
        webhook: textAt(one, 'name'),
        config: recordAt(one, 'clientConfig'),
      }))
    : [{ config: recordAt(object, ...path) }];
  return callers.flatMap(({ config, ...caller }) => {
    const service = textAt(config, 'service', 'name');
    const port = Number(valueAt(config, 'service', 'port') ?? DEFAULT_PORT);
    const [namespace, at] = [textAt(config, 'service', 'namespace'), textAt(config, 'service', 'path')];
    return service ? [{ ...caller, service, namespace, port, path: at || '/', config }] : [];
  });
}

export function isSameCall(a: Call, b: Call): boolean {
  return (['webhook', 'service', 'namespace', 'port', 'path'] as const).every((part) => a[part] === b[part]);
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
