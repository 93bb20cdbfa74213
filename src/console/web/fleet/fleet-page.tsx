import { useDeferredValue, useMemo } from 'react';
import { Link } from 'wouter';
import { HEALTHS, type OperatorRow } from '../../../client/model.ts';
import { countOf } from '../../../text/prose.ts';
import { useAddress } from '../address.ts';
import { useCluster } from '../live.ts';
import { SearchField, Select } from '../parts/fields.tsx';
import { Glyph } from '../parts/glyph.tsx';
import { LOOKS } from '../parts/health.tsx';
import { PageHead, Tabs } from '../parts/page.tsx';
import { Empty } from '../parts/states.tsx';
import { Crds } from './crds.tsx';
import { Dependencies } from './dependencies.tsx';
import { Overview } from './matrix.tsx';
import { OperatorList } from './operator-list.tsx';
import { filterOperators, teamOf } from './operator-rows.ts';

const VIEWS = [
  { label: 'Teams', View: Overview },
  { label: 'List', View: OperatorList },
  { label: 'Dependencies', View: Dependencies },
  { label: 'CRDs', View: Crds },
];

export function FleetPage() {
  const { operators, namespaces, unseen = [] } = useCluster().fleet;
  const address = useAddress();
  const View = VIEWS.find(({ label }) => label.toLowerCase() === address.get('view'))?.View ?? Overview;
  const tabs = VIEWS.map((view) => ({
    label: view.label,
    href: address.with({ view: view.label.toLowerCase() }),
    isCurrent: view.View === View,
  }));
  const teams = [...new Set(operators.map(teamOf))].sort();
  const [team, health, words] = [address.get('team'), address.get('health'), address.get('q')];
  const filtered = useMemo(() => filterOperators(operators, { team, words }), [operators, team, words]);
  const wanted = useMemo(
    () => filtered.filter((operator) => !health || operator.health === health),
    [filtered, health],
  );
  // Rendering the view is deferred, so that the search field keeps up with the typing.
  const shown = useDeferredValue(wanted);
  const view = useMemo(
    () => (shown.length > 0 || View === Crds ? <View operators={shown} /> : <Nothing />),
    [View, shown],
  );
  const install = namespaces.length > 0 && (
    <Link className="button" href="/catalog">
      Install an operator
    </Link>
  );
  const places = countOf(new Set(operators.map(({ namespace }) => namespace)).size, 'namespace');
  return (
    <>
      <PageHead title="Fleet" actions={install}>
        {operators.length > 0 &&
          `${countOf(operators.length, 'operator')} in ${places}, unhealthy ones first.`}
      </PageHead>
      {operators.length > 0 && <Tiles operators={filtered} />}
      <div className="toolbar">
        <Tabs label="Fleet" tabs={tabs} />
        <div className="row">
          <SearchField label={View === Crds ? 'Filter CRDs' : 'Filter operators'} />
          <Select
            inline
            label="Team"
            none="All"
            value={team}
            options={teams}
            onChange={(chosen) => address.set({ team: chosen })}
          />
        </div>
      </div>
      {view}
      {unseen.length > 0 && <small>{unseen.join(' ')}</small>}
    </>
  );
}

function Nothing() {
  const { operators, namespaces } = useCluster().fleet;
  const address = useAddress();
  if (operators.length > 0) {
    const clear = () => address.set({ q: undefined, team: undefined, health: undefined });
    return (
      <Empty
        glyph="search"
        title="No operator matches"
        action={<button onClick={clear}>Clear filters</button>}
      />
    );
  }
  return (
    <Empty glyph="box" title="No operators yet" action={<Link href="/catalog">Browse the catalog</Link>}>
      {namespaces.length > 0
        ? 'What you install appears here, and stays up to date.'
        : 'No namespace was found in which you may subscribe. Name your team’s with "steward console -n NAMESPACE".'}
    </Empty>
  );
}

function Tiles({ operators }: { operators: OperatorRow[] }) {
  const address = useAddress();
  return (
    <div className="tiles" role="group" aria-label="Filter by health">
      {HEALTHS.map((health) => {
        const count = operators.filter((operator) => operator.health === health).length;
        const isChosen = address.get('health') === health;
        return (
          <button
            key={health}
            className={count > 0 ? LOOKS[health].tone : 'none'}
            aria-pressed={isChosen}
            onClick={() => address.set({ health: isChosen ? undefined : health })}
          >
            <span>
              <Glyph name={LOOKS[health].glyph} /> {health}
            </span>{' '}
            <strong>{count}</strong>
          </button>
        );
      })}
    </div>
  );
}
