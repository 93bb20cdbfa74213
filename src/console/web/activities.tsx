import type { Operation, Outcome } from '../../client/model.ts';
import type { Activity } from '../protocol.ts';
import { useAction } from './api.ts';
import { Glyph } from './parts/glyph.tsx';
import { type Tone, TONE_GLYPHS } from './parts/states.tsx';

const GOALS: Record<Operation['goal'], string> = {
  Install: 'Install',
  Upgrade: 'Upgrade',
  Approve: 'Approval',
  Rollback: 'Rollback',
  Uninstall: 'Removal',
};

const TONES: Record<Outcome['result'], Tone> = {
  Done: 'good',
  Waiting: 'info',
  TimedOut: 'warn',
  NoManager: 'warn',
  RolledBack: 'warn',
  Refused: 'bad',
  Failed: 'bad',
};

/** How what the user asked for is going, whichever page is open. */
export function Activities({ activities }: { activities: Activity[] }) {
  const dismissal = useAction('dismiss');
  return (
    <section className="activities" aria-label="Activity" aria-live="polite">
      {activities.map(({ id, operation, progress, outcome }) => (
        <div key={id} className={outcome ? TONES[outcome.result] : 'plain'}>
          {outcome ? <Glyph name={TONE_GLYPHS[TONES[outcome.result]]} /> : <span className="spinner" />}
          <div>
            <strong>
              {GOALS[operation.goal]} of {operation.name} in {operation.namespace}
            </strong>
            <p>{outcome ? [outcome.message, outcome.advice].join(' ') : progress}</p>
            {outcome?.notices?.map(({ message }) => (
              <p key={message}>{message}</p>
            ))}
          </div>
          <button className="quiet" aria-label="Dismiss" onClick={() => dismissal.mutate({ id })}>
            <Glyph name="close" />
          </button>
        </div>
      ))}
    </section>
  );
}
