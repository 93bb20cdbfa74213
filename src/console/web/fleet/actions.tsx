import { useState } from 'react';
import type { HistoryEntry, OperatorStatus } from '../../../client/model.ts';
import { useCall } from '../api.ts';
import { RollbackDialog, UpgradeDialog } from './move-dialogs.tsx';
import { UninstallDialog } from './uninstall-dialog.tsx';

/** Offers only what the user may do, and what the operator's state allows. */
export function Actions({ operator, history }: { operator: OperatorStatus; history: HistoryEntry[] }) {
  const [open, setOpen] = useState<'upgrade' | 'rollback' | 'uninstall'>();
  const permissions = useCall('permissions', { namespace: operator.namespace }).data;
  if (!permissions) return null;
  if (!permissions.change) return <small>You may look, but not change it.</small>;

  const current = history.findIndex(({ version }) => version === operator.version);
  const earlier = history
    .slice(current + 1)
    .flatMap(({ version, outcome }) => (outcome === 'Superseded' ? version : []));
  const dialog = { operator, onClose: () => setOpen(undefined) };
  return (
    <>
      {operator.isSubscribed && operator.version && (
        <button onClick={() => setOpen('upgrade')}>Upgrade…</button>
      )}
      {operator.isSubscribed && earlier.length > 0 && (
        <button onClick={() => setOpen('rollback')}>Roll back…</button>
      )}
      {permissions.remove && <button onClick={() => setOpen('uninstall')}>Uninstall…</button>}
      {open === 'upgrade' && <UpgradeDialog {...dialog} />}
      {open === 'rollback' && <RollbackDialog {...dialog} versions={earlier} />}
      {open === 'uninstall' && <UninstallDialog {...dialog} />}
    </>
  );
}
