import type { Health } from '../../../client/model.ts';
import { Glyph, type GlyphName } from './glyph.tsx';
import type { Tone } from './states.tsx';

/** Each state has a shape as well as a colour. */
export const LOOKS: Record<Health, { tone: Tone; glyph: GlyphName }> = {
  Failing: { tone: 'bad', glyph: 'cross' },
  Blocked: { tone: 'warn', glyph: 'warning' },
  Waiting: { tone: 'info', glyph: 'clock' },
  Progressing: { tone: 'plain', glyph: 'turning' },
  Suspended: { tone: 'plain', glyph: 'pause' },
  Healthy: { tone: 'good', glyph: 'check' },
};

export function HealthBadge({ health }: { health: Health }) {
  return (
    <span className={`badge ${LOOKS[health].tone}`}>
      <Glyph name={LOOKS[health].glyph} />
      {health}
    </span>
  );
}
