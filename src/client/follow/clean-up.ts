import type { Access } from '../access.ts';
import { cancelRollback } from '../commands/rollback.ts';
import { dropIdleGroup } from '../commands/uninstall.ts';
import type { Operation, Outcome } from '../model.ts';

/** What is left to do once an operation has been followed to its end. Says what it wrote. */
export async function cleanUpAfter(
  access: Access,
  operation: Operation,
  { result }: Outcome,
): Promise<string[]> {
  if (operation.goal === 'Uninstall' && result === 'Done') return dropIdleGroup(access, operation.namespace);
  if (operation.goal === 'Rollback' && result === 'Refused') return cancelRollback(access, operation);
  return [];
}
