import { useEffect, useState } from 'react';
import { Glyph } from './glyph.tsx';
import { Scroller } from './page.tsx';

const OUTCOME_SHOWN_MS = 2000;

export function CopyButton({ text, label = 'Copy' }: { text: string | undefined; label?: string }) {
  const [outcome, setOutcome] = useState('');
  useEffect(() => {
    const timer = setTimeout(() => setOutcome(''), OUTCOME_SHOWN_MS);
    return () => clearTimeout(timer);
  }, [outcome]);
  const copy = () =>
    navigator.clipboard.writeText(text ?? '').then(
      () => setOutcome('Copied'),
      () => setOutcome('The browser refused'),
    );
  return (
    <button type="button" disabled={!text} onClick={() => void copy()}>
      <Glyph name={outcome === 'Copied' ? 'check' : 'copy'} />
      <span aria-live="polite">{outcome || label}</span>
    </button>
  );
}

export function Code({ title, text }: { title: string; text: string }) {
  return (
    <div className="code">
      <div className="code-head">
        <span>{title}</span>
        <CopyButton text={text} />
      </div>
      <Scroller label={title}>
        <pre>{text}</pre>
      </Scroller>
    </div>
  );
}
