// The health of an install's workloads and aggregated APIs.
import type { Logger } from 'pino';
import { diagnose, type Rollout, rolloutOf } from '../check/health.ts';
import { Informer } from '../kube/informer.ts';
import { apiServices, type Deployment, deployments, type Pod, pods } from '../meta/builtin.ts';
import { conditionOf } from '../meta/conditions.ts';
import type { KubeObject } from '../meta/object.ts';
import { isKind } from '../meta/resource.ts';
import { formatSelector } from '../meta/selector.ts';
import type { Cluster } from './cluster.ts';

export interface Trouble {
  state: Exclude<Rollout, 'available'>;
  message: string;
}

const WORDING: Record<Trouble['state'], string> = {
  unseen: 'is starting',
  rolling: 'is rolling out',
  unavailable: 'is not available',
  stalled: 'did not become available before its deadline',
};

/**
 * Pods carry no label of Steward's, and caching them all would grow with the cluster. So a Deployment's pods
 * are watched only while it is in trouble.
 */
export class Health {
  readonly #cluster: Cluster;
  readonly #log: Logger;
  readonly #podWatches = new Map<string, { informer: Informer<Pod>; stop: AbortController }>();
  #podsChanged: (deployment: Deployment) => void = () => {};

  constructor(cluster: Cluster, log: Logger) {
    this.#cluster = cluster;
    this.#log = log;
    cluster.objects.onChange((object) => {
      if (!isKind(object, deployments)) return;
      const live = cluster.objects.get(deployments, object.metadata);
      if (!live || live.metadata.uid !== object.metadata.uid || rolloutOf(live) === 'available')
        this.#stopWatching(object);
    });
    cluster.signal.addEventListener('abort', () => this.#podWatches.forEach(({ stop }) => stop.abort()));
  }

  onPodsChange(listener: (deployment: Deployment) => void): void {
    this.#podsChanged = listener;
  }

  /** The worst trouble among these objects, if there is any. */
  troubleWith(objects: KubeObject[]): Trouble | undefined {
    const troubles = objects.flatMap((object) => {
      if (isKind(object, deployments)) return this.#deploymentTrouble(object) ?? [];
      return isKind(object, apiServices) ? (this.#apiServiceTrouble(object) ?? []) : [];
    });
    const severity = Object.keys(WORDING);
    return troubles.sort((a, b) => severity.indexOf(b.state) - severity.indexOf(a.state))[0];
  }

  #deploymentTrouble({ metadata }: KubeObject): Trouble | undefined {
    const live = this.#cluster.objects.get(deployments, metadata);
    if (!live) return { state: 'unavailable', message: `Deployment ${metadata.name} is missing.` };
    const state = rolloutOf(live);
    if (state === 'available') return undefined;
    const cause = state === 'unseen' ? undefined : diagnose(live, this.#podsOf(live));
    return { state, message: `Deployment ${metadata.name} ${WORDING[state]}${cause ? `: ${cause}` : ''}.` };
  }

  #apiServiceTrouble({ metadata }: KubeObject): Trouble | undefined {
    const available = conditionOf(
      this.#cluster.objects.get(apiServices, metadata)?.status?.conditions,
      'Available',
    );
    if (available?.status === 'True') return undefined;
    const cause = available?.reason ? ` (${available.reason})` : '';
    return { state: 'unavailable', message: `APIService ${metadata.name} is not available${cause}.` };
  }

  #podsOf(deployment: Deployment): Pod[] {
    const { uid = '', namespace } = deployment.metadata;
    let watch = this.#podWatches.get(uid);
    if (!watch && !this.#cluster.signal.aborted) {
      const informer = new Informer(this.#cluster.client, pods, {
        log: this.#log,
        namespace,
        labelSelector: formatSelector(deployment.spec.selector),
        transform: ({ apiVersion, kind, metadata, status }) => ({
          apiVersion,
          kind,
          metadata: { ...metadata, annotations: undefined, managedFields: undefined },
          status,
        }),
      });
      informer.onChange(() => this.#podsChanged(deployment));
      this.#podWatches.set(uid, (watch = { informer, stop: new AbortController() }));
      void informer.run(watch.stop.signal);
    }
    return watch?.informer.list() ?? [];
  }

  #stopWatching({ metadata: { uid = '' } }: KubeObject): void {
    this.#podWatches.get(uid)?.stop.abort();
    this.#podWatches.delete(uid);
  }
}
