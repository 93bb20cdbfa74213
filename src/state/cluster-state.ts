// A read-only view of the objects that say what is installed. The manager's informers back it, or a user's own reads,
// or files, so whatever is worked out from it gives all three the same answer.
import type { Csv } from '../api/csv.ts';
import type { InstallPlan } from '../api/install-plan.ts';
import type { OperatorGroup } from '../api/operator-group.ts';
import type { OperatorRevision } from '../api/operator-revision.ts';
import type { Subscription } from '../api/subscription.ts';
import type { Informer } from '../kube/informer.ts';
import { keyOf, type KubeObject } from '../meta/object.ts';

export type Lookup<T extends KubeObject> = Pick<Informer<T>, 'get' | 'list' | 'inNamespace' | 'byIndex'>;

export interface ClusterState {
  /** Empty for a user who may not list them. */
  namespaces: Lookup<KubeObject>;
  subscriptions: Lookup<Subscription>;
  plans: Lookup<InstallPlan>;
  groups: Lookup<OperatorGroup>;
  /** With CSV_INDEXES. */
  csvs: Lookup<Csv>;
  /** With REVISION_INDEXES. */
  revisions: Lookup<OperatorRevision>;
}

export const CSV_INDEXES = {
  replaces: ({ metadata: { namespace }, spec }: Csv) =>
    spec.replaces ? [keyOf({ namespace, name: spec.replaces })] : [],
};

export const REVISION_INDEXES = {
  csv: ({ spec }: OperatorRevision) => [keyOf({ namespace: spec.namespace, name: spec.csv })],
  namespace: ({ spec }: OperatorRevision) => [spec.namespace],
  rollbackTo: ({ spec: { namespace, rollback } }: OperatorRevision) =>
    rollback ? [keyOf({ namespace, name: rollback.to })] : [],
};

/** Descriptions and icons are most of a CSV, and nothing is rendered from them. */
export function withoutProse(csv: Csv): Csv {
  const { description: _description, icon: _icon, relatedImages: _images, ...spec } = csv.spec;
  const brief = (apis?: { name: string; version: string; kind: string }[]) =>
    apis?.map(({ name, version, kind }) => ({ name, version, kind }));
  const { owned, required } = spec.customresourcedefinitions ?? {};
  return {
    ...csv,
    spec: { ...spec, customresourcedefinitions: { owned: brief(owned), required: brief(required) } },
  };
}
