import type { Change } from '../../../api/install-plan.ts';
import type { Objection } from '../../../operate/model.ts';
import { causeOf, isFullComparison } from '../../../operate/wording.ts';
import { Code } from './code.tsx';
import { Glyph } from './glyph.tsx';
import { Notice } from './states.tsx';

/** A longer list starts folded. */
const SHORT_LIST = 12;

const SECTIONS = [
  { field: 'permissionsGained', title: 'Permissions gained', mark: 'added granted' },
  { field: 'permissionsLost', title: 'Permissions given up', mark: 'removed' },
  { field: 'crds', title: 'CRDs', mark: 'changed' },
  { field: 'imagesAdded', title: 'Images added', mark: 'added' },
  { field: 'imagesRemoved', title: 'Images removed', mark: 'removed' },
  { field: 'notes', title: 'Notes', mark: 'changed' },
] as const;

export function Hop({ from, to }: { from?: string; to: string }) {
  return (
    <span className="hop">
      {from && (
        <>
          {from} <Glyph name="arrow" /> <span className="unseen">to</span>
        </>
      )}
      {to}
    </span>
  );
}

interface ChangesProps {
  changes: Change[];
  /** The package that was asked for. Any other that is new is a dependency. */
  chosen?: string;
  /** What to call a move from one version to another. */
  move?: string;
}

export function Changes({ changes, chosen, move = 'Upgrade' }: ChangesProps) {
  return changes.map((change) => (
    <div key={change.package} className="change">
      <h3 className="row">
        {change.package} <Hop from={change.from} to={change.to} />
        <span className="badge plain">
          {change.from ? move : chosen && chosen !== change.package ? 'Dependency' : 'New install'}
        </span>
        <RightsBadge change={change} />
      </h3>
      {SECTIONS.map(({ field, title, mark }) => {
        const lines = change[field] ?? [];
        return (
          lines.length > 0 && (
            <details key={field} open={lines.length <= SHORT_LIST}>
              <summary>
                {title} <span className="count">{lines.length}</span>
              </summary>
              <ul className={`diff ${mark}`}>
                {lines.map((line, index) => (
                  <li key={index}>{line}</li>
                ))}
              </ul>
            </details>
          )
        );
      })}
    </div>
  ));
}

/** It shows even where the list is folded. */
function RightsBadge({ change }: { change: Change }) {
  const { permissionsGained: gained = [] } = change;
  if (gained.some((line) => line.startsWith('cluster-wide:')))
    return <span className="badge warn">Gains cluster-wide rights</span>;
  return (
    gained.length === 0 && isFullComparison(change) && <span className="badge good">No new permissions</span>
  );
}

export function ObjectionNotice({ title, objection }: { title: string; objection: Objection }) {
  return (
    <>
      <Notice tone="bad" title={title}>
        {causeOf(objection)}
      </Notice>
      {objection.missingRights && (
        <Code title="The rights that are missing" text={objection.missingRights.replace(/^---\n/, '')} />
      )}
    </>
  );
}
