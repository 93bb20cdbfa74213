import { Glyph } from './glyph.tsx';
import { asSentence } from './states.tsx';

export function Risks({ risks }: { risks: string[] }) {
  return risks.map((risk) => (
    <div key={risk} className="risk">
      <Glyph name="warning" /> {asSentence(risk)}
    </div>
  ));
}
