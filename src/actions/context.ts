import { Backpressure } from '../kube/backpressure.ts';
import { type ContextOptions, createPlanContext, type PlanContext } from '../plan/context.ts';
import { Events } from './events.ts';

/** What every controller and action is given. */
export interface Context extends PlanContext {
  events: Events;
  backpressure: Backpressure;
}

export function createContext(options: ContextOptions): Context {
  const context = createPlanContext(options);
  const backpressure = new Backpressure();
  const events = new Events(context.cluster.client, context.log, () => backpressure.untilOff(options.signal));
  return { ...context, events, backpressure };
}
