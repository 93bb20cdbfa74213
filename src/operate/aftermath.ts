import type { Access } from './access.ts';
import type { Errand, Outcome } from './model.ts';
import { withdrawRollback } from './rollback.ts';
import { dropIdleGroup } from './uninstall.ts';

/** What is left to do once an errand has been followed to its end. Says what it wrote. */
export async function tidyUpAfter(access: Access, errand: Errand, { result }: Outcome): Promise<string[]> {
  if (errand.goal === 'Uninstall' && result === 'Done') return dropIdleGroup(access, errand.namespace);
  if (errand.goal === 'Rollback' && result === 'Refused') return withdrawRollback(access, errand);
  return [];
}
