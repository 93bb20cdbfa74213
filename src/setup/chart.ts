// The Helm chart. Its templates are Steward's objects, made from settings in which each value is a marker.
import type { Manifest } from '../meta/object.ts';
import { packageVersion } from '../package.ts';
import { toYaml } from '../text/yaml.ts';
import { ALERT_GROUPS } from './alerts.ts';
import { chartValues, valuesSchema } from './chart-values.ts';
import { OLDEST_KUBERNETES } from './checks.ts';
import { comment, documents, GENERATED } from './manifests.ts';
import { metadataOf, stewardObjects } from './objects.ts';
import { NAME, POD_FIELDS, SELECTOR, type Settings } from './settings.ts';

const NAMESPACE = '{{ .Release.Namespace }}';
const MONITORING = 'monitoring.coreos.com/v1';

/** A field that is left out while the value is empty. */
const optional = (path: string) => `@optional ${path}`;
/** The items of a list, or the entries of a map, among others. */
const items = (path: string) => [`@items ${path}`];
const entries = (path: string) => ({ [`@entries ${path}`]: '' });
const variable = (name: string, path: string) => `@variable ${name} ${path}`;

/** For each marker's line in the YAML: what opens its block, and what stands in it. */
const EXPANSIONS: [RegExp, string, string][] = [
  [/(\w+): "@optional (\S+)"/, 'with .Values.$2', '$1: {{ toJson . }}'],
  [/- "@items (\S+)"/, 'range .Values.$1', '- {{ toJson . }}'],
  [/"@entries (\S+)": ""/, 'range $key, $value := .Values.$1', '{{ toJson $key }}: {{ toJson $value }}'],
  [/- "@variable (\w+) (\S+)"/, 'with .Values.$2', '- { name: $1, value: {{ toJson . }} }'],
];

function template(objects: Manifest[]): string {
  const expand = (line: string) => {
    const [marker, opening, body] = EXPANSIONS.find(([pattern]) => pattern.test(line)) ?? [];
    if (!marker) return line.replace(/"@value (\S+)"/, '{{ .Values.$1 }}');
    return [`{{- ${opening} }}`, `${body}`, '{{- end }}'].map((part) => line.replace(marker, part));
  };
  return documents(objects).split('\n').flatMap(expand).join('\n');
}

function markedSettings(): Settings {
  const proxy = { HTTP_PROXY: 'http', HTTPS_PROXY: 'https', NO_PROXY: 'noProxy' };
  const marked: Record<keyof Omit<Settings, (typeof POD_FIELDS)[number]>, unknown> = {
    namespace: NAMESPACE,
    globalNamespace: '{{ .Values.globalNamespace }}',
    image:
      '{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}{{ with .Values.image.digest }}@{{ . }}{{ end }}',
    imagePullPolicy: optional('image.pullPolicy'),
    replicas: '@value replicas',
    resources: optional('resources'),
    podLabels: entries('podLabels'),
    podAnnotations: optional('podAnnotations'),
    serviceAccountAnnotations: optional('serviceAccountAnnotations'),
    extraArgs: items('extraArgs'),
    extraEnv: [
      ...Object.entries(proxy).map(([name, key]) => variable(name, `proxy.${key}`)),
      ...items('extraEnv'),
    ],
    extraVolumes: items('extraVolumes'),
    extraVolumeMounts: items('extraVolumeMounts'),
  };
  return {
    ...marked,
    ...Object.fromEntries(POD_FIELDS.map((field) => [field, optional(field)])),
  } as Settings;
}

function monitoring(kind: string, key: string, spec: unknown): string {
  const metadata = metadataOf(NAME, NAMESPACE, entries(`${key}.labels`));
  const object = template([{ apiVersion: MONITORING, kind, metadata, spec }]);
  return `{{- if .Values.${key}.enabled }}\n${GENERATED}${object}{{- end }}\n`;
}

/** By path below deploy/. */
export function chartFiles(): Record<string, string> {
  const chart = {
    apiVersion: 'v2',
    name: NAME,
    description: 'Installs, upgrades, scopes and removes Kubernetes operators',
    version: packageVersion(),
    appVersion: packageVersion(),
    kubeVersion: `>=${OLDEST_KUBERNETES}.0-0`,
  };
  const values = chartValues().map(({ about, values }) => `\n${comment(about)}${toYaml(values)}`);
  const endpoints = [{ port: 'metrics', interval: optional('serviceMonitor.interval'), honorLabels: true }];
  return {
    'chart/Chart.yaml': GENERATED + toYaml(chart),
    'chart/values.yaml': GENERATED + values.join(''),
    'chart/values.schema.json': `${JSON.stringify(valuesSchema(), null, 2)}\n`,
    // Outside the templates, since alerts have a template language of their own.
    'chart/alerts.yaml': GENERATED + toYaml({ groups: ALERT_GROUPS }),
    'chart/templates/steward.yaml': GENERATED + template(stewardObjects(markedSettings())),
    'chart/templates/service-monitor.yaml': monitoring('ServiceMonitor', 'serviceMonitor', {
      selector: { matchLabels: SELECTOR },
      endpoints,
    }),
    'chart/templates/prometheus-rule.yaml': monitoring('PrometheusRule', 'prometheusRule', '@alerts').replace(
      '"@alerts"',
      '{{ .Files.Get "alerts.yaml" | fromYaml | toJson }}',
    ),
    'chart/templates/NOTES.txt': NOTES,
  };
}

const NOTES = `Helm does not manage Steward's CRDs, because deleting them would delete every operator.
Apply those of this version, on every install and upgrade:

  kubectl apply --server-side -f crds/
`;
