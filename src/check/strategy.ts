// Faults in a CSV that no change to the cluster can fix, and webhooks that could lock the cluster.
import { Blocker } from '../api/blocker.ts';
import { type Csv, deploymentsOf, type WebhookDefinition } from '../api/csv.ts';
import { isGlobal, type Scope } from '../api/scope.ts';

const GUARDED_GROUPS = ['*', 'operators.coreos.com', 'operator-steward.io'];
const WEBHOOK_RESOURCES = /^(\*|\*\/\*|(mutating|validating)webhookconfigurations?)$/i;

export function checkStrategy(csv: Csv, scope: Scope): void {
  const { metadata, spec } = csv;
  const invalid = (fault: string) => new Blocker('InvalidInstallStrategy', `${metadata.name} ${fault}.`);
  if (spec.install.strategy !== 'deployment') {
    throw invalid(`has install strategy "${spec.install.strategy}". The only one is "deployment"`);
  }
  const deployments = deploymentsOf(csv).map(({ name }) => name);
  const unserved = spec.apiservicedefinitions?.owned?.find(
    (api) => !deployments.includes(api.deploymentName ?? ''),
  );
  if (unserved) {
    throw invalid(
      `serves ${unserved.kind} from "${unserved.deploymentName ?? ''}", which is not one of its Deployments`,
    );
  }

  const seen = new Set<string>();
  for (const webhook of spec.webhookdefinitions ?? []) {
    const name = `${webhook.type} ${webhook.generateName}`;
    const fault =
      (!deployments.includes(webhook.deploymentName ?? '') && "names none of the CSV's Deployments") ||
      (webhook.type === 'ConversionWebhook'
        ? conversionFault(webhook, csv, scope)
        : seen.has(name)
          ? 'is defined twice'
          : admissionFault(webhook));
    if (fault) throw new Blocker('InvalidWebhookDescription', `In ${metadata.name}, ${name} ${fault}.`);
    seen.add(name);
  }
}

function admissionFault({ rules = [] }: WebhookDefinition): string | undefined {
  for (const { apiGroups = [], resources = [] } of rules) {
    const guarded =
      apiGroups.find((group) => GUARDED_GROUPS.includes(group)) ??
      (resources.some((resource) => WEBHOOK_RESOURCES.test(resource))
        ? apiGroups.find((group) => group === 'admissionregistration.k8s.io')
        : undefined);
    if (guarded)
      return `intercepts API group "${guarded}", and so could block its own removal. Narrow its rules`;
  }
  return undefined;
}

function conversionFault(
  { conversionCRDs = [] }: WebhookDefinition,
  { spec }: Csv,
  scope: Scope,
): string | undefined {
  const owned = spec.customresourcedefinitions?.owned ?? [];
  const foreign = conversionCRDs.find((crd) => !owned.some(({ name }) => name === crd));
  if (conversionCRDs.length === 0) return 'lists no conversionCRDs';
  if (foreign) return `converts ${foreign}, which the CSV does not own`;
  if (isGlobal(scope.targets)) return undefined;
  return 'converts the objects of every namespace. Install it under an OperatorGroup that targets all namespaces';
}
