// A read-only view of the objects that say what is installed. The manager's informers back it, or a user's own reads,
// or files, so whatever is worked out from it gives all three the same answer.
import type { Csv } from '../api/csv.ts';
import type { InstallPlan } from '../api/install-plan.ts';
import type { OperatorGroup } from '../api/operator-group.ts';
import type { OperatorRevision } from '../api/operator-revision.ts';
import type { Subscription } from '../api/subscription.ts';
import type { Informer } from '../kube/informer.ts';
import type { KubeObject } from '../meta/object.ts';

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
