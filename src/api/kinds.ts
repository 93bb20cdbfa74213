import { availableOperators } from './available-operator.ts';
import { backupKeys } from './backup-key.ts';
import { catalogSources } from './catalog-source.ts';
import { csvs } from './csv.ts';
import { installPlans } from './install-plan.ts';
import { olmConfigs } from './olm-config.ts';
import { operatorConditions } from './operator-condition.ts';
import { operatorGroups } from './operator-group.ts';
import { operatorRevisions } from './operator-revision.ts';
import { operators } from './operator.ts';
import type { Kind } from './schema.ts';
import { subscriptions } from './subscription.ts';
import { teamPolicies } from './team-policy.ts';

/** Every kind that has a CRD in `crds/`. */
export const KINDS: Kind[] = [
  availableOperators,
  backupKeys,
  catalogSources,
  csvs,
  installPlans,
  olmConfigs,
  operatorConditions,
  operatorGroups,
  operatorRevisions,
  operators,
  subscriptions,
  teamPolicies,
];
