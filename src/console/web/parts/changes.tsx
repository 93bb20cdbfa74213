import type { Change } from '../../../api/install-plan.ts';
import type { Objection } from '../../../operate/model.ts';
import { Code } from './code.tsx';
import { Glyph } from './glyph.tsx';
import { Notice } from './states.tsx';

/** A longer list starts folded. */
const SHORT_LIST = 12;

const SECTIONS = [
  { field: 'permissionsGained', title: 'Permissions gained', mark: 'added' },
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

export function Changes({ changes, chosen }: { changes: Change[]; chosen?: string }) {
  return changes.map((change) => (
    <div key={change.package} className="change">
      <h3 className="row">
        {change.package} <Hop from={change.from} to={change.to} />
        <span className="badge plain">
          {change.from ? 'Upgrade' : chosen && chosen !== change.package ? 'Dependency' : 'New install'}
        </span>
        {change.permissionsGained?.length === 0 && <span className="badge good">No new permissions</span>}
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

export function ObjectionNotice({ title, objection }: { title: string; objection: Objection }) {
  return (
    <>
      <Notice tone="bad" title={title}>
        {objection.message}
      </Notice>
      {objection.missingRights && <Code title="The rights that are missing" text={objection.missingRights} />}
    </>
  );
}
