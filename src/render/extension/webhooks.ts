// Holds a shipped webhook configuration to what a CSV's own webhooks are held to.
import type { Scope } from '../../api/scope.ts';
import type { Manifest } from '../../meta/object.ts';
import { asText, recordAt, recordsAt } from '../../meta/strings.ts';
import { STEWARDS_GROUPS } from './kinds.ts';

const SPARE_STEWARD = {
  name: 'operator-steward.io/spare',
  expression: `!(request.resource.group in ${JSON.stringify(STEWARDS_GROUPS)})`,
};

/** Changes the configuration. It sees only the namespaces in scope, and cannot block its own removal. */
export function confine(configuration: Manifest, { selector }: Scope): void {
  for (const webhook of recordsAt(configuration, 'webhooks')) {
    const groups = recordsAt(webhook, 'rules').flatMap(({ apiGroups }) => apiGroups);
    if (groups.some((group) => group === '*' || STEWARDS_GROUPS.includes(asText(group)))) {
      webhook.matchConditions = [...recordsAt(webhook, 'matchConditions'), SPARE_STEWARD];
    }
    if (!selector) continue;
    const matchExpressions = [
      ...recordsAt(webhook, 'namespaceSelector', 'matchExpressions'),
      ...(selector.matchExpressions ?? []),
    ];
    const matchLabels = { ...recordAt(webhook, 'namespaceSelector', 'matchLabels'), ...selector.matchLabels };
    webhook.namespaceSelector = { matchLabels, matchExpressions };
  }
}
