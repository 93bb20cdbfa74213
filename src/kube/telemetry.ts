// Diagnostics channels that the metrics subscribe to. A report with no subscriber costs nothing.
import { channel } from 'node:diagnostics_channel';

export interface Topic<Report> {
  /** Starts a clock. The function publishes the report, with the seconds that have passed. */
  start(): (report: Report) => void;
  subscribe(listener: (report: Report & { seconds: number }) => void): void;
}

export function topic<Report extends object>(name: string): Topic<Report> {
  const reports = channel(`steward:${name}`);
  return {
    start() {
      const began = performance.now();
      return (report) => {
        if (reports.hasSubscribers)
          reports.publish({ ...report, seconds: (performance.now() - began) / 1000 });
      };
    },
    subscribe: (listener) => reports.subscribe((report) => listener(report as Report & { seconds: number })),
  };
}

/** Each attempt, timed until the reply's headers. One that got no reply has no status. */
export const REQUESTS = topic<{ method: string; path: string; status?: number; warnings: number }>('request');

export const RECONCILES = topic<{ queue: string; key: string; result: 'success' | 'conflict' | 'error' }>(
  'reconcile',
);
