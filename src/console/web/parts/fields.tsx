import { type ReactNode, useEffect, useId, useRef } from 'react';
import { useAddress } from '../address.ts';
import { Glyph } from './glyph.tsx';

/** Keeps its text in the address, as `q`. The key `/` moves to it. */
export function SearchField({ label }: { label: string }) {
  const address = useAddress();
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => {
    const onKey = (event: KeyboardEvent) => {
      if (event.key !== '/' || document.activeElement?.matches('input[type=search], select')) return;
      event.preventDefault();
      input.current?.select();
    };
    addEventListener('keydown', onKey);
    return () => removeEventListener('keydown', onKey);
  }, []);
  return (
    <div className="search">
      <Glyph name="search" />
      <input
        ref={input}
        type="search"
        aria-label={label}
        aria-keyshortcuts="/"
        placeholder={label}
        maxLength={200}
        spellCheck={false}
        value={address.get('q') ?? ''}
        onChange={({ target }) => address.set({ q: target.value }, { replace: true })}
      />
      <kbd aria-hidden="true">/</kbd>
    </div>
  );
}

interface SelectProps {
  label: string;
  value: string | undefined;
  options: readonly string[];
  /** The words for choosing nothing, if that is allowed. */
  none?: string;
  hint?: ReactNode;
  inline?: boolean;
  onChange: (value: string) => void;
}

export function Select({ label, value = '', options, none, hint, inline, onChange }: SelectProps) {
  const id = useId();
  // A link may name something that is not available here, and the field must not pretend otherwise.
  const offered = [...new Set(value ? [...options, value] : options)];
  return (
    <div className={inline ? 'field inline' : 'field'}>
      <label htmlFor={id}>{label}</label>
      <select id={id} value={value} onChange={({ target }) => onChange(target.value)}>
        {none && <option value="">{none}</option>}
        {offered.map((option) => (
          <option key={option} value={option}>
            {option}
          </option>
        ))}
      </select>
      {hint && <small>{hint}</small>}
    </div>
  );
}

interface ChoicesProps<T> {
  label: string;
  value: T;
  options: { value: T; title: string; hint?: string }[];
  onChange: (value: T) => void;
}

export function Choices<T extends string>({ label, value, options, onChange }: ChoicesProps<T>) {
  const name = useId();
  return (
    <fieldset className="choices">
      <legend>{label}</legend>
      {options.map((option) => (
        <label key={option.value}>
          <input
            type="radio"
            name={name}
            checked={option.value === value}
            onChange={() => onChange(option.value)}
          />
          <span>
            {option.title} {option.hint && <small>{option.hint}</small>}
          </span>
        </label>
      ))}
    </fieldset>
  );
}
