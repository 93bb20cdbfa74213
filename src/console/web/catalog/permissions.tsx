import type { PackageDetails, Permission } from '../../../browse/model.ts';
import { ONLY_EVERYWHERE, rowsIn } from '../../../browse/permission-rows.ts';
import { Panel, Table } from '../parts/page.tsx';
import { asSentence, Empty, Notice, Risks } from '../parts/states.tsx';

const SCOPES = {
  Cluster: 'Across the whole cluster',
  Namespace: 'In each namespace that it watches',
} as const;

export function Permissions({
  details: { permissions, unreadable, needsClusterRights },
}: {
  details: PackageDetails;
}) {
  if (!permissions) {
    return (
      <Notice tone="warn" title="Its permissions are not known">
        {asSentence(unreadable ?? '')}
      </Notice>
    );
  }
  if (permissions.length === 0) return <Empty glyph="key" title="It asks for no permissions" />;
  return (['Cluster', 'Namespace'] as const).map((scope) => {
    const [title, rules] = [SCOPES[scope], rowsIn(scope, permissions)];
    return (
      <Panel key={scope} title={title}>
        {rules.length > 0 ? (
          <Rules label={title} rules={rules} />
        ) : (
          <p className="muted">
            {scope === 'Cluster' && needsClusterRights ? ONLY_EVERYWHERE : 'It asks for nothing here.'}
          </p>
        )}
      </Panel>
    );
  });
}

function Rules({ label, rules }: { label: string; rules: Permission[] }) {
  return (
    <Table label={label} columns={['Resources', 'Verbs', 'Risk']}>
      {rules.map(({ resources, verbs, risks }, index) => (
        <tr key={index} className={risks.length > 0 ? 'rule risky' : 'rule'}>
          <td className="mono">
            {resources.map((resource, line) => (
              <div key={line}>{resource}</div>
            ))}
          </td>
          <td>{verbs.includes('*') ? 'every verb' : verbs.join(', ')}</td>
          <td>
            <Risks risks={risks} />
          </td>
        </tr>
      ))}
    </Table>
  );
}

export function RiskSummary({ permissions }: { permissions: Permission[] }) {
  const scopes = Object.entries(SCOPES).flatMap(([scope, title]) => {
    const risks = new Set(permissions.flatMap((one) => (one.scope === scope ? one.risks : [])));
    return risks.size > 0 ? { title, risks: [...risks] } : [];
  });
  if (scopes.length === 0) return <p className="muted">None of its permissions is marked as risky.</p>;
  return scopes.map(({ title, risks }) => (
    <div key={title} className="risks">
      <h3>{title}</h3>
      <Risks risks={risks} />
    </div>
  ));
}
