// What a person running operators is told. It is plain data: `-o json` prints it, and the console shows it.
import type { Change, MigrationStatus } from '../api/install-plan.ts';

/** From the most to the least in need of attention. */
export const HEALTHS = ['Failing', 'Blocked', 'Waiting', 'Progressing', 'Suspended', 'Healthy'] as const;

/** Failing: it does not run. Blocked: a change is held or was rolled back. Waiting: for an approval or a window. */
export type Health = (typeof HEALTHS)[number];

export interface OperatorName {
  namespace: string;
  /** Its Subscription's name or, if it has none, its ClusterServiceVersion's. */
  name: string;
}

export interface OperatorRow extends OperatorName {
  package?: string;
  displayName?: string;
  /** The TeamPolicy that governs its namespace, where the user may know. */
  team?: string;
  csv?: string;
  version?: string;
  channel?: string;
  catalog?: string;
  isSubscribed: boolean;
  /** It was installed because another operator requires it. */
  isDependency: boolean;
  health: Health;
  /** One sentence on what is wrong or waiting. Empty when there is nothing to say. */
  note: string;
  /** The version that it would move to next. */
  next?: string;
  /** The InstallPlan that waits for approval. */
  approval?: string;
  /** The namespaces that it watches. `['']` stands for all. */
  targets: string[];
  requires: OperatorName[];
}

export interface Approval {
  namespace: string;
  plan: string;
  uid: string;
  created?: string;
  operators: OperatorName[];
  changes: Change[];
  /** Why it would fail if it were approved now. */
  objection?: Objection;
}

export interface Objection {
  reason: string;
  message: string;
  /** As YAML, what the TeamPolicy or the installing account lacks. */
  missingRights?: string;
}

/** All that the user may see. */
export interface Fleet {
  /** Trouble first. */
  operators: OperatorRow[];
  approvals: Approval[];
  /** Where the user may subscribe. */
  namespaces: string[];
}

export interface HistoryEntry {
  version: string;
  csv: string;
  at?: string;
  outcome: 'Current' | 'Installing' | 'Superseded' | 'RolledBack' | 'Failed';
  detail?: string;
}

export interface Explanation {
  /** Why it is installed, why it is stuck, and why it is not upgrading: each that applies. */
  findings: { question: string; answer: string; advice?: string }[];
}

export interface OperatorStatus extends OperatorRow {
  conditions: { type: string; status: string; reason?: string; message?: string; since?: string }[];
  workloads: { kind: string; name: string; ready?: number; wanted?: number }[];
  crds: string[];
  requiredBy: OperatorName[];
  migration?: MigrationStatus;
  events: { type: string; reason: string; message: string; at?: string; count: number }[];
}

export interface CrdUse {
  name: string;
  kind: string;
  /** Empty where the user may not read the CRD. */
  versions: { name: string; served: boolean; storage: boolean; stored: boolean }[];
  users: (OperatorName & { role: 'Owns' | 'Requires'; versions: string[] })[];
}

export interface InstallRequest {
  namespace: string;
  package: string;
  /** Of the Subscription. Absent: the package's. */
  name?: string;
  /** `NAME` or `NAMESPACE/NAME`. */
  catalog?: string;
  channel?: string;
  /** Becomes `spec.version`. */
  version?: string;
  /** Becomes `spec.startingCSV`: it begins there, and is free to upgrade. */
  startingVersion?: string;
  approval?: 'Automatic' | 'Manual';
  /** For an OperatorGroup that has to be made. `['']` stands for all. Absent: the narrowest that the package supports. */
  targets?: string[];
}

/** What the manager would do with a Subscription. */
export interface Preview {
  /** Dependencies first. Empty if there is nothing to do, or if nothing resolves. */
  changes: Change[];
  /** The TeamPolicies that judged it. */
  policies: string[];
  /** Absent if it would go ahead. */
  objection?: Objection;
}

export type Removal = 'Uninstall' | 'Purge';
