import { memo } from 'react';
import { Link } from 'wouter';
import type { Health, OperatorRow } from '../../../client/model.ts';
import { operatorAddress, useAddress } from '../address.ts';
import { Glyph } from '../parts/glyph.tsx';
import { LOOKS } from '../parts/health.tsx';
import { Panel, Scroller } from '../parts/page.tsx';
import { OperatorIcon } from './operator-link.tsx';
import { OperatorTable } from './operator-list.tsx';
import { idOf, packageOf, teamOf } from './operator-rows.ts';

const NEEDS_ATTENTION = new Set<Health>(['Failing', 'Blocked', 'Waiting']);
const ATTENTION_ROWS = 4;
/** With more teams than this, columns are no wider than a version, so that as many as possible are in view. */
const ROOMY_TEAMS = 10;

export function Overview({ operators }: { operators: OperatorRow[] }) {
  const address = useAddress();
  const needingAttention = operators.filter(({ health }) => NEEDS_ATTENTION.has(health));
  const rest = needingAttention.length > ATTENTION_ROWS && (
    <Link href={address.with({ view: 'list' })}>Show all {needingAttention.length}</Link>
  );
  return (
    <>
      {needingAttention.length > 0 && (
        <Panel title="Needs attention" aside={rest}>
          <OperatorTable operators={needingAttention.slice(0, ATTENTION_ROWS)} />
        </Panel>
      )}
      <Matrix operators={operators} />
    </>
  );
}

/** The operators come sorted with unhealthy ones first, and rows and columns keep the order of their first mention. */
const Matrix = memo(function Matrix({ operators }: { operators: OperatorRow[] }) {
  const teams = [...new Set(operators.map(teamOf))];
  const rows = [...Map.groupBy(operators, packageOf)];
  return (
    <Scroller label="Teams against operators" className="framed matrix">
      <table className={teams.length > ROOMY_TEAMS ? 'crowded' : undefined}>
        <thead>
          <tr>
            <th scope="col">Operator</th>
            {teams.map((team) => (
              <th key={team} scope="col" title={team}>
                {team}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map(([name, installs]) => (
            <tr key={name}>
              <th scope="row">
                <span className="named">
                  {installs[0] && <OperatorIcon of={installs[0]} />}
                  <span title={name}>{name}</span>
                </span>
              </th>
              {teams.map((team) => (
                <td key={team}>
                  {installs.map(
                    (operator) =>
                      teamOf(operator) === team && <Cell key={idOf(operator)} operator={operator} />,
                  )}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </Scroller>
  );
});

function Cell({ operator }: { operator: OperatorRow }) {
  const { health, version, next, namespace, note } = operator;
  const text = version ?? next ?? health;
  return (
    <Link
      className={`badge ${LOOKS[health].tone}`}
      href={operatorAddress(operator)}
      aria-label={`${packageOf(operator)} ${text} in ${namespace}: ${health}`}
      title={`${health} in ${namespace}. ${note}`}
    >
      <Glyph name={LOOKS[health].glyph} />
      <span>{text}</span>
    </Link>
  );
}
