import { useRef, useState } from 'react';
import type { Approval } from '../../../client/model.ts';
import { useAddress } from '../address.ts';
import { useCluster } from '../live.ts';
import { Select } from '../parts/fields.tsx';
import { PageHead } from '../parts/page.tsx';
import { Empty, Notice } from '../parts/states.tsx';
import { ApprovalCard, titleOf } from './approval-card.tsx';

export function ApprovalsPage() {
  const { approvals } = useCluster().fleet;
  const address = useAddress();
  const [approved, setApproved] = useState<Approval>();
  const outcome = useRef<HTMLDivElement>(null);
  const chosen = address.get('ns');
  const shown = approvals.filter(({ namespace }) => !chosen || namespace === chosen);
  const namespaces = [...new Set(approvals.map(({ namespace }) => namespace))].sort();
  const filter = (namespaces.length > 1 || chosen) && (
    <Select
      inline
      label="Namespace"
      none="All"
      value={chosen}
      options={namespaces}
      onChange={(ns) => address.set({ ns })}
    />
  );
  // The focused button is removed with its card, so the focus moves to the confirmation.
  const note = (approval: Approval) => {
    setApproved(approval);
    outcome.current?.focus();
  };
  return (
    <div className="stack reading">
      <PageHead title="Approvals" actions={filter}>
        Installs and upgrades that wait for approval, and what each would change.
      </PageHead>
      <div ref={outcome} className="outcome" role="status" tabIndex={-1}>
        {approved && <Notice tone="good">You approved {titleOf(approved)}.</Notice>}
      </div>
      {shown.map((approval) => (
        <ApprovalCard key={approval.uid} approval={approval} onApproved={() => note(approval)} />
      ))}
      {shown.length === 0 && (
        <Empty glyph="check" title="Nothing waits for approval">
          A plan appears here when a Subscription with manual approval has a version to install.
        </Empty>
      )}
    </div>
  );
}
