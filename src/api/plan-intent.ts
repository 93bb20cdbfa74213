// What an InstallPlan is to install. It is kept in an annotation, because clients that approve a plan
// write it back through OLM's own types, which would drop an added field of the spec.
import * as z from 'zod';
import type { InstallPlan } from './install-plan.ts';
import { text, texts } from './schema.ts';

export const INTENT_ANNOTATION = 'operator-steward.io/intent';

const plannedBundle = z.object({
  name: text,
  package: text,
  channel: text,
  catalog: z.object({ name: text, namespace: text }),
  digest: text,
  replaces: text.optional(),
  /** The Subscriptions that asked for it. None: it is a dependency. */
  subscriptions: texts,
  /** The bundles of earlier batches that it needs. */
  after: texts,
});

const intent = z.object({ format: z.literal(1), bundles: z.array(plannedBundle) });

export type PlannedBundle = z.infer<typeof plannedBundle>;

export function encodeIntent(bundles: PlannedBundle[]): string {
  return JSON.stringify({ format: 1, bundles } satisfies z.infer<typeof intent>);
}

const decoded = new WeakMap<InstallPlan, PlannedBundle[]>();

/** The plan's bundles, dependencies first. Empty for a plan that Steward did not make or cannot read. */
export function bundlesOf(plan: InstallPlan): PlannedBundle[] {
  let bundles = decoded.get(plan);
  if (!bundles) decoded.set(plan, (bundles = decode(plan.metadata.annotations?.[INTENT_ANNOTATION])));
  return bundles;
}

function decode(annotation = ''): PlannedBundle[] {
  try {
    return intent.parse(JSON.parse(annotation)).bundles;
  } catch {
    return [];
  }
}
