// The files of deploy/monitoring: the alert rules, and a dashboard for Grafana.
import { toYaml } from '../text/yaml.ts';
import { ALERT_GROUPS } from './alerts.ts';
import { GENERATED } from './manifests.ts';
import { NAME } from './settings.ts';

interface Panel {
  title: string;
  expr: string;
  legend?: string;
  unit?: string;
}

const rate = (series: string, labels: string) => `sum by (${labels}) (rate(${series}[5m]))`;
const slowest = (histogram: string, label: string) =>
  `histogram_quantile(0.99, ${rate(`${histogram}_bucket`, `le, ${label}`)})`;
const listed = (series: string) => `max by (namespace, name, reason) (${series})`;

const STATS: Panel[] = [
  { title: 'Leaders', expr: 'sum(steward_leader)' },
  { title: 'Subscriptions', expr: 'max(subscription_count)' },
  { title: 'Not ready', expr: 'count(steward_subscription_ready == 0) or vector(0)' },
  { title: 'Catalogs down', expr: 'count(catalogsource_ready == 0) or vector(0)' },
  { title: 'Upgrades in a day', expr: 'round(sum(increase(csv_upgrade_count[1d])))' },
  { title: 'Rollbacks in a day', expr: 'round(sum(increase(steward_rollbacks_total[1d])))' },
];

const TABLES: Panel[] = [
  { title: 'Operators that do not run', expr: listed('steward_subscription_ready == 0') },
  {
    title: 'Upgrades that wait or are blocked',
    expr: listed('steward_upgrade_available or on (namespace, name) steward_upgrade_blocked'),
  },
  { title: 'Rolled back', expr: listed('steward_rolled_back') },
];

const GRAPHS: Panel[] = [
  { title: 'Queue depth', expr: 'max by (queue) (steward_queue_depth)', legend: '{{queue}}' },
  { title: 'Reconciles', expr: rate('steward_reconcile_total', 'result'), legend: '{{result}}', unit: 'ops' },
  {
    title: 'Reconcile time, p99',
    expr: slowest('steward_reconcile_duration_seconds', 'queue'),
    legend: '{{queue}}',
    unit: 's',
  },
  {
    title: 'API requests',
    expr: rate('steward_api_requests_total', 'code'),
    legend: '{{code}}',
    unit: 'reqps',
  },
  {
    title: 'API time, p99',
    expr: slowest('steward_api_request_duration_seconds', 'method'),
    legend: '{{method}}',
    unit: 's',
  },
  {
    title: 'Resolution time, p99',
    expr: 'olm_resolution_duration_seconds{quantile="0.99"}',
    legend: '{{outcome}}',
    unit: 's',
  },
  {
    title: 'Packages',
    expr: 'max by (namespace, name) (steward_catalog_packages)',
    legend: '{{namespace}}/{{name}}',
  },
  {
    title: 'Catalog errors',
    expr: 'max by (namespace, name) (steward_catalog_errors)',
    legend: '{{namespace}}/{{name}}',
  },
  {
    title: 'Until certificates are renewed',
    expr: 'min by (namespace, name) (steward_certificate_renewal_timestamp_seconds) - time()',
    legend: '{{namespace}}/{{name}}',
    unit: 's',
  },
  {
    title: 'Memory',
    expr: 'process_resident_memory_bytes and steward_leader',
    legend: '{{instance}}',
    unit: 'bytes',
  },
  {
    title: 'CPU',
    expr: 'rate(process_cpu_seconds_total[5m]) and steward_leader',
    legend: '{{instance}}',
    unit: 'percentunit',
  },
];

const GRID_COLUMNS = 24;
const ONLY_LABELS = [{ id: 'organize', options: { excludeByName: { Time: true, Value: true } } }];

function rowsOf(
  type: 'stat' | 'table' | 'timeseries',
  panels: Panel[],
  { top, w, h }: Record<'top' | 'w' | 'h', number>,
) {
  return panels.map(({ title, expr, legend, unit = 'short' }, index) => ({
    type,
    title,
    gridPos: { x: (index * w) % GRID_COLUMNS, y: top + Math.floor((index * w) / GRID_COLUMNS) * h, w, h },
    datasource: { type: 'prometheus', uid: '${datasource}' },
    fieldConfig: { defaults: { unit }, overrides: [] },
    options: type === 'stat' ? { colorMode: 'none' } : undefined,
    transformations: type === 'table' ? ONLY_LABELS : undefined,
    targets: [
      {
        refId: 'A',
        expr,
        legendFormat: legend,
        instant: type !== 'timeseries',
        format: type === 'table' ? type : 'time_series',
      },
    ],
  }));
}

/** By path below deploy/. */
export function monitoringFiles(): Record<string, string> {
  const panels = [
    ...rowsOf('stat', STATS, { top: 0, w: 4, h: 4 }),
    ...rowsOf('table', TABLES, { top: 4, w: 8, h: 8 }),
    ...rowsOf('timeseries', GRAPHS, { top: 12, w: 8, h: 8 }),
  ];
  const dashboard = {
    uid: NAME,
    title: 'Steward',
    schemaVersion: 39,
    refresh: '1m',
    time: { from: 'now-6h', to: 'now' },
    templating: {
      list: [{ name: 'datasource', label: 'Prometheus', type: 'datasource', query: 'prometheus' }],
    },
    panels: panels.map((panel, index) => ({ id: index + 1, ...panel })),
  };
  return {
    'monitoring/alerts.yaml': GENERATED + toYaml({ groups: ALERT_GROUPS }),
    'monitoring/dashboard.json': `${JSON.stringify(dashboard, null, 2)}\n`,
  };
}
