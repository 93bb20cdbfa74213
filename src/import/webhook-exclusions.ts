// Webhooks that exclude the operator's own namespace, as they must if its pods are to start while it is down.
import { INSTALL_NAMESPACE } from '../api/bundle-extension.ts';
import { isWebhookConfiguration } from '../meta/builtin.ts';
import type { Manifest, StringMap } from '../meta/object.ts';
import { type LabelSelector, matches, selectorFault } from '../meta/selector.ts';
import { recordAt, recordsAt } from '../meta/strings.ts';
import { nameOf, type Note } from './packaging.ts';

const NAME_LABEL = 'kubernetes.io/metadata.name';

type Webhook = Record<string, unknown>;

export function webhooksOf(object: Manifest): Webhook[] {
  return isWebhookConfiguration(object) ? recordsAt(object, 'webhooks') : [];
}

export function excludesInstallNamespace(webhook: Webhook): boolean {
  return recordsAt(webhook, 'namespaceSelector', 'matchExpressions').some(
    ({ key, operator, values }) =>
      key === NAME_LABEL && operator === 'NotIn' && [values].flat().includes(INSTALL_NAMESPACE),
  );
}

/** The install namespace lacks the labels of the source's own, so a webhook that excluded it by label must do so by name. */
export function withInstallNamespaceExcluded(source: Manifest, labels: StringMap, note: Note): Manifest {
  if (!webhooksOf(source).some((webhook) => excludesByLabel(webhook, labels))) return source;
  const object = structuredClone(source);
  for (const webhook of webhooksOf(object).filter((found) => excludesByLabel(found, labels))) {
    const selector = recordAt(webhook, 'namespaceSelector');
    selector.matchExpressions = [
      ...recordsAt(selector, 'matchExpressions'),
      { key: NAME_LABEL, operator: 'NotIn', values: [INSTALL_NAMESPACE] },
    ];
  }
  note(
    `${nameOf(object)} excluded the source's Namespace by its labels. It now excludes the install namespace by name.`,
  );
  return object;
}

function excludesByLabel(webhook: Webhook, labels: StringMap): boolean {
  const exclusions = recordsAt(webhook, 'namespaceSelector', 'matchExpressions').filter(
    ({ key, operator, values = [] }) =>
      key !== NAME_LABEL && (operator === 'NotIn' || operator === 'DoesNotExist') && Array.isArray(values),
  );
  const selector = { matchExpressions: exclusions } as unknown as LabelSelector;
  return !excludesInstallNamespace(webhook) && !selectorFault(selector) && !matches(selector, labels);
}
