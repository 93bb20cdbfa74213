import type { Access } from '../access.ts';
import { withdrawRollback } from '../commands/rollback.ts';
import { dropIdleGroup } from '../commands/uninstall.ts';
import type { Operation, Outcome } from '../model.ts';

/** What is left to do once an errand has been followed to its end. Says what it wrote. */
export async function cleanUpAfter(
  access: Access,
  operation: Operation,
  { result }: Outcome,
): Promise<string[]> {
  if (operation.goal === 'Uninstall' && result === 'Done') return dropIdleGroup(access, operation.namespace);
  if (operation.goal === 'Rollback' && result === 'Refused') return withdrawRollback(access, operation);
  return [];
}
