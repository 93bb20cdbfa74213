import { NAME } from './settings.ts';

/** The groups of the chart's PrometheusRule. */
export const ALERT_GROUPS = [
  {
    name: NAME,
    rules: [
      {
        alert: 'StewardDown',
        expr: `absent(up{job="${NAME}"} == 1)`,
        for: '10m',
        labels: { severity: 'warning' },
        annotations: {
          summary: 'No Steward pod answers, so operators run but are not upgraded or repaired.',
        },
      },
    ],
  },
];
