// Where a webhook configuration, an APIService or a CRD says what to call.
import { isWebhookConfiguration } from '../../meta/builtin.ts';
import type { Manifest } from '../../meta/object.ts';
import { recordAt, recordsAt, textAt } from '../../meta/strings.ts';
import { isRegistration } from './kinds.ts';

export interface Call {
  service: string;
  namespace?: string;
  /** The map that holds `service` and `caBundle`: a part of the object, not a copy. */
  config: Record<string, unknown>;
}

export function callsOf(object: Manifest): Call[] {
  const configs = isWebhookConfiguration(object)
    ? recordsAt(object, 'webhooks').map((webhook) => recordAt(webhook, 'clientConfig'))
    : [
        recordAt(
          object,
          'spec',
          ...(isRegistration(object) ? [] : ['conversion', 'webhook', 'clientConfig']),
        ),
      ];
  return configs.flatMap((config) => {
    const service = textAt(config, 'service', 'name');
    return service ? [{ service, namespace: textAt(config, 'service', 'namespace'), config }] : [];
  });
}
