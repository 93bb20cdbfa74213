import { useCallback, useDeferredValue, useMemo, useState } from 'react';
import { Link } from 'wouter';
import type { PackageSummary } from '../../../browse/model.ts';
import { type Query, search } from '../../../browse/search.ts';
import { countOf } from '../../../text/prose.ts';
import { addressOf, catalogOf, choiceIn, MOST_COMPARED, referenceTo, useAddress } from '../address.ts';
import { useCall } from '../api.ts';
import { useCluster, useNamespace } from '../live.ts';
import { SearchField, Select } from '../parts/fields.tsx';
import { Glyph } from '../parts/glyph.tsx';
import { PageHead } from '../parts/page.tsx';
import { asSentence, Empty, Loaded, Notice } from '../parts/states.tsx';
import { countFilters, Filters, NO_FILTERS, queryIn } from './filters.tsx';
import { PackageCard } from './package-card.tsx';

export function CatalogPage() {
  const { fleet } = useCluster();
  const address = useAddress();
  const namespace = useNamespace();
  const offer = useCall('packages', { namespace });
  const place = (
    <Select
      inline
      label="Namespace"
      value={namespace}
      options={fleet.namespaces}
      onChange={(ns) => address.set({ ns })}
    />
  );
  return (
    <>
      <PageHead title="Catalog" actions={place}>
        Choose an operator by what it can do, and by what it asks for.
      </PageHead>
      <Loaded query={offer} what="the catalogs">
        {({ packages, warnings }) => (
          <>
            {warnings.map((warning) => (
              <Notice key={warning} tone="warn">
                {asSentence(warning)}
              </Notice>
            ))}
            {packages.length > 0 ? (
              <Browser packages={packages} namespace={namespace} />
            ) : (
              <Empty glyph="box" title={`No catalog offers anything in ${namespace}`}>
                Packages appear here once a CatalogSource in this namespace, or in the global one, is ready.
              </Empty>
            )}
          </>
        )}
      </Loaded>
    </>
  );
}

/** A card shows the display name, so with no words to rank by, that gives the order. */
function cardsFor(packages: PackageSummary[], query: Query): PackageSummary[] {
  const found = search(packages, query);
  return query.words?.trim() ? found : found.sort((a, b) => a.displayName.localeCompare(b.displayName));
}

function Browser({ packages, namespace }: { packages: PackageSummary[]; namespace: string }) {
  const address = useAddress();
  const [showsFilters, setShowsFilters] = useState(false);
  const found = useMemo(() => cardsFor(packages, queryIn(address)), [packages, address.search]);
  // Rendering the cards is deferred, so that the search field keeps up with the typing.
  const shown = useDeferredValue(found);
  const filters = countFilters(address);
  const clear = (
    <button onClick={() => address.set({ ...NO_FILTERS, q: undefined })}>Show all packages</button>
  );
  return (
    <div className="browser">
      <div className="row browser-search">
        <SearchField label="Search packages" />
        <button
          className="filter-toggle"
          aria-expanded={showsFilters}
          onClick={() => setShowsFilters(!showsFilters)}
        >
          <Glyph name="filter" /> Filters {filters > 0 && <span className="count">{filters}</span>}
        </button>
        {filters > 0 && <button onClick={() => address.set(NO_FILTERS)}>Clear filters</button>}
        <span className="tally" role="status">
          {found.length < packages.length && `${found.length} of `}
          {countOf(packages.length, 'package')}
        </span>
      </div>
      <section className={`filters stack ${showsFilters ? 'open' : ''}`} aria-label="Filters">
        <Filters packages={packages} />
      </section>
      <div className="stack">
        {shown.length > 0 ? (
          <Cards
            shown={shown}
            namespace={namespace}
            showsCatalog={new Set(packages.map(catalogOf)).size > 1}
          />
        ) : (
          <Empty glyph="search" title="No package matches" action={clear}>
            Try other words, or fewer filters.
          </Empty>
        )}
        <Tray namespace={namespace} />
      </div>
    </div>
  );
}

function Cards({ shown, ...props }: { shown: PackageSummary[]; namespace: string; showsCatalog: boolean }) {
  const { operators } = useCluster().fleet;
  const address = useAddress();
  const compared = address.all('compare');
  const installed = new Set(operators.filter(({ version }) => version).map((operator) => operator.package));
  const toggle = useCallback((summary: PackageSummary) => {
    const references = new Set(new URLSearchParams(location.search).getAll('compare'));
    if (!references.delete(referenceTo(summary))) references.add(referenceTo(summary));
    address.set({ compare: [...references] }, { replace: true });
  }, []);
  return (
    <ul className="cards" aria-label="Packages">
      {shown.map((summary) => (
        <PackageCard
          key={referenceTo(summary)}
          summary={summary}
          isInstalled={installed.has(summary.name)}
          isCompared={compared.includes(referenceTo(summary))}
          mayCompare={compared.length < MOST_COMPARED}
          onCompare={toggle}
          {...props}
        />
      ))}
    </ul>
  );
}

function Tray({ namespace }: { namespace: string }) {
  const address = useAddress();
  const compared = address.all('compare');
  if (compared.length === 0) return null;
  return (
    <section className="tray row" aria-label="Comparison">
      {compared.map((reference) => (
        <button
          key={reference}
          aria-label={`Remove ${choiceIn(reference).name}`}
          onClick={() =>
            address.set({ compare: compared.filter((other) => other !== reference) }, { replace: true })
          }
        >
          {choiceIn(reference).name} <Glyph name="close" />
        </button>
      ))}
      {compared.length > 1 ? (
        <Link className="button primary" href={addressOf('/compare', { compare: compared, ns: namespace })}>
          Compare {compared.length} packages
        </Link>
      ) : (
        <small>Choose another to compare it with.</small>
      )}
    </section>
  );
}
