// Rewrites objects whose API version Kubernetes no longer serves, with the defaults that the old one had.
import { isRecord, type Manifest } from '../meta/object.ts';
import { asText, recordAt, recordsAt, valueAt } from '../meta/strings.ts';
import { isAddOnApi } from '../render/shippable.ts';
import { modernCrd } from './legacy-crd.ts';
import { nameOf, type Note } from './packaging.ts';

interface ApiMigration {
  kinds: RegExp;
  from: RegExp;
  to: string;
  /** Changes the copy that it is given. */
  convert?: (object: Manifest) => void;
}

const API_MIGRATIONS: ApiMigration[] = [
  {
    kinds: /^CustomResourceDefinition$/,
    from: /^apiextensions\.k8s\.io\/v1beta1$/,
    to: 'apiextensions.k8s.io/v1',
    convert: modernCrd,
  },
  {
    kinds: /^(Deployment|StatefulSet|DaemonSet|ReplicaSet)$/,
    from: /^(apps|extensions)\/v1beta[12]$/,
    to: 'apps/v1',
    convert: modernWorkload,
  },
  {
    kinds: /Role(Binding)?$/,
    from: /^rbac\.authorization\.k8s\.io\/v1(alpha|beta)1$/,
    to: 'rbac.authorization.k8s.io/v1',
  },
  {
    kinds: /WebhookConfiguration$/,
    from: /^admissionregistration\.k8s\.io\/v1beta1$/,
    to: 'admissionregistration.k8s.io/v1',
    convert: modernWebhooks,
  },
  {
    kinds: /^Ingress(Class)?$/,
    from: /^(extensions|networking\.k8s\.io)\/v1beta1$/,
    to: 'networking.k8s.io/v1',
    convert: modernIngress,
  },
  { kinds: /^NetworkPolicy$/, from: /^extensions\/v1beta1$/, to: 'networking.k8s.io/v1' },
  { kinds: /^PodDisruptionBudget$/, from: /^policy\/v1beta1$/, to: 'policy/v1', convert: modernBudget },
  { kinds: /^CronJob$/, from: /^batch\/v(1beta1|2alpha1)$/, to: 'batch/v1' },
  { kinds: /^HorizontalPodAutoscaler$/, from: /^autoscaling\/v2beta2$/, to: 'autoscaling/v2' },
  {
    kinds: /^HorizontalPodAutoscaler$/,
    from: /^autoscaling\/v2beta1$/,
    to: 'autoscaling/v2',
    convert: modernMetrics,
  },
  {
    kinds: /^(FlowSchema|PriorityLevelConfiguration)$/,
    from: /^flowcontrol\.apiserver\.k8s\.io\/v1(alpha|beta)\d$/,
    to: 'flowcontrol.apiserver.k8s.io/v1',
    convert: modernShares,
  },
  {
    kinds: /^ValidatingAdmissionPolicy(Binding)?$/,
    from: /^admissionregistration\.k8s\.io\/v1(alpha|beta)1$/,
    to: 'admissionregistration.k8s.io/v1',
  },
  { kinds: /^RuntimeClass$/, from: /^node\.k8s\.io\/v1beta1$/, to: 'node.k8s.io/v1' },
  { kinds: /^PriorityClass$/, from: /^scheduling\.k8s\.io\/v1(alpha|beta)1$/, to: 'scheduling.k8s.io/v1' },
  { kinds: /^APIService$/, from: /^apiregistration\.k8s\.io\/v1beta1$/, to: 'apiregistration.k8s.io/v1' },
  { kinds: /^(StorageClass|CSIDriver)$/, from: /^storage\.k8s\.io\/v1beta1$/, to: 'storage.k8s.io/v1' },
];

const REMOVED_KINDS = /^(policy|extensions)\/v1beta1 PodSecurityPolicy$/;

/** Kubernetes' own groups that an ordinary bundle never ships objects of. */
const RARE_GROUPS =
  /^(apiextensions|authentication|authorization|certificates|coordination|discovery|events|flowcontrol\.apiserver|node|resource)\.k8s\.io\//;

export function isBuiltIn(apiVersion: string): boolean {
  return !isAddOnApi(apiVersion) || RARE_GROUPS.test(apiVersion);
}

export function modernized(object: Manifest, note: Note): Manifest[] {
  const { apiVersion, kind } = object;
  if (REMOVED_KINDS.test(`${apiVersion} ${kind}`)) {
    note(`${nameOf(object)} is left out, because Kubernetes no longer serves ${apiVersion} ${kind}.`);
    return [];
  }
  const migration = API_MIGRATIONS.find(({ kinds, from }) => kinds.test(kind) && from.test(apiVersion));
  if (!migration) return [object];
  const copy = { ...structuredClone(object), apiVersion: migration.to };
  migration.convert?.(copy);
  note(
    `${nameOf(object)} is rewritten from ${apiVersion}, which Kubernetes no longer serves, to ${migration.to}.`,
  );
  return [copy];
}

function modernWorkload(workload: Manifest): void {
  const spec = recordAt(workload, 'spec');
  spec.selector ??= { matchLabels: valueAt(spec, 'template', 'metadata', 'labels') };
  delete spec.rollbackTo;
  delete spec.templateGeneration;
}

/** An empty selector matches no pod in v1beta1. In v1 it would match all in the namespace, and block their eviction. */
function modernBudget(budget: Manifest): void {
  const spec = recordAt(budget, 'spec');
  const terms = [
    ...Object.keys(recordAt(spec, 'selector', 'matchLabels')),
    ...recordsAt(spec, 'selector', 'matchExpressions'),
  ];
  if (terms.length === 0) delete spec.selector;
}

function modernWebhooks(configuration: Manifest): void {
  for (const webhook of recordsAt(configuration, 'webhooks')) {
    webhook.admissionReviewVersions ??= ['v1beta1'];
    webhook.failurePolicy ??= 'Ignore';
    webhook.matchPolicy ??= 'Exact';
    webhook.timeoutSeconds ??= 30;
    if (webhook.sideEffects !== 'None') webhook.sideEffects = 'NoneOnDryRun';
  }
}

function modernIngress(ingress: Manifest): void {
  const modernBackend = (backend: unknown) => {
    if (!isRecord(backend) || !backend.serviceName) return backend;
    const { serviceName: name, servicePort: port } = backend;
    return { service: { name, port: typeof port === 'number' ? { number: port } : { name: port } } };
  };
  const spec = recordAt(ingress, 'spec');
  spec.defaultBackend = modernBackend(spec.backend);
  delete spec.backend;
  for (const path of recordsAt(spec, 'rules').flatMap((rule) => recordsAt(rule, 'http', 'paths'))) {
    path.backend = modernBackend(path.backend);
    path.pathType ??= 'ImplementationSpecific';
  }
}

function modernShares(level: Manifest): void {
  const limited = recordAt(level, 'spec', 'limited');
  limited.nominalConcurrencyShares ??= limited.assuredConcurrencyShares;
  delete limited.assuredConcurrencyShares;
}

function modernMetrics(autoscaler: Manifest): void {
  for (const metric of recordsAt(autoscaler, 'spec', 'metrics')) {
    const source = asText(metric.type).replace(/^./, (first) => first.toLowerCase());
    const old = recordAt(metric, source);
    const averageValue = old.targetAverageValue ?? old.averageValue;
    const target = old.targetAverageUtilization
      ? { type: 'Utilization', averageUtilization: old.targetAverageUtilization }
      : averageValue
        ? { type: 'AverageValue', averageValue }
        : { type: 'Value', value: old.targetValue };
    metric[source] = {
      name: old.name,
      container: old.container,
      describedObject: old.target,
      metric: old.metricName && { name: old.metricName, selector: old.selector ?? old.metricSelector },
      target,
    };
  }
}
