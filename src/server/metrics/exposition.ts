// Prometheus's text format. This file and its library are loaded by the first scrape.
import { Counter, Gauge, Histogram, Registry, Summary } from 'prom-client';
import { truncate } from '../../text/prose.ts';
import type { Activity, Timing } from './activity.ts';
import { type Family, LEADER_FAMILIES, PROCESS_FAMILIES } from './families.ts';
import type { Labels, Sample } from './tally.ts';

const BUCKETS = [0.005, 0.025, 0.1, 0.5, 2.5, 10, 60];
/** As long as an object's name can be. Other values are whatever a user wrote. */
const LONGEST_LABEL = 253;

/** Gives the function that answers a scrape. */
export function expose(activity: Activity): () => Promise<string> {
  const durations = new Registry();
  const registers = [durations];
  const timers: Record<Timing['of'], { observe(labels: Labels, seconds: number): void }> = {
    request: new Histogram({
      name: 'steward_api_request_duration_seconds',
      help: 'Time until the API server began to answer.',
      labelNames: ['method'],
      buckets: BUCKETS,
      registers,
    }),
    reconcile: new Histogram({
      name: 'steward_reconcile_duration_seconds',
      help: 'Time that a reconcile took.',
      labelNames: ['queue'],
      buckets: BUCKETS,
      registers,
    }),
    resolution: new Summary({
      name: 'olm_resolution_duration_seconds',
      help: "Time that resolving a namespace's Subscriptions took.",
      labelNames: ['outcome'],
      percentiles: [0.9, 0.95, 0.99],
      maxAgeSeconds: 600,
      ageBuckets: 5,
      registers,
    }),
  };
  activity.timeWith(({ of, labels, seconds }) => timers[of].observe(labels, seconds));

  return () => {
    const registry = Registry.merge([durations]);
    const { leadership } = activity;
    for (const family of PROCESS_FAMILIES) register(family, activity, registry);
    if (leadership) for (const family of LEADER_FAMILIES) register(family, leadership, registry);
    return registry.metrics();
  };
}

function register<Source>(
  { type, name, help, read }: Family<Source>,
  source: Source,
  registry: Registry,
): void {
  const found = read(source);
  const samples: Sample[] = typeof found === 'number' ? [[{}, found]] : found;
  if (!samples[0]) return;
  const settings = { name, help, labelNames: Object.keys(samples[0][0]), registers: [registry] };
  const metric = type === 'gauge' ? new Gauge(settings) : new Counter(settings);
  for (const [labels, value] of samples) {
    const bounded = Object.entries(labels).map(
      ([key, text]) => [key, truncate(text, LONGEST_LABEL)] as const,
    );
    metric.inc(Object.fromEntries(bounded), value);
  }
}
