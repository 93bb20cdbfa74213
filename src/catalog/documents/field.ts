import { isNumeric } from '../../meta/json.ts';
import { isRecord } from '../../meta/object.ts';
import { InputError, type Place } from '../problem.ts';

export interface Origin extends Place {
  /** The document again, with numbers and booleans left as their text. */
  asWritten(): unknown;
}

type Key = string | number;

/**
 * A value in a document, read as upstream's typed decoding reads it: names match in any case, and null
 * is the same as absent. A value of the wrong type throws an InputError that gives its path.
 */
export class Field {
  readonly value: unknown;
  readonly origin: Origin;
  readonly #parent?: Field;
  readonly #key: Key;

  constructor(value: unknown, origin: Origin, parent?: Field, key: Key = '') {
    this.value = value;
    this.origin = origin;
    this.#parent = parent;
    this.#key = key;
  }

  get isPresent(): boolean {
    return this.value != null;
  }

  get(name: string): Field {
    const record = this.value ?? {};
    if (!isRecord(record)) throw this.error('must be a map of fields');
    const key = Object.hasOwn(record, name) ? name : (keyLike(name, record) ?? name);
    return new Field(Object.hasOwn(record, key) ? record[key] : undefined, this.origin, this, key);
  }

  items(): Field[] {
    const list = this.value ?? [];
    if (!Array.isArray(list)) throw this.error('must be a list');
    return list.map((item, index) => new Field(item, this.origin, this, index));
  }

  /** The items of the list under this name. */
  list(name: string): Field[] {
    return this.get(name).items();
  }

  /** Undefined when absent or empty. An unquoted `4.10` is "4.10", not 4.1. */
  text(): string | undefined {
    const { value } = this;
    if (value == null) return undefined;
    if (typeof value === 'string') return value || undefined;
    if (!isNumeric(value) && typeof value !== 'boolean') throw this.error('must be text');
    const written = this.#asWritten();
    return typeof written === 'string' ? written : String(value);
  }

  requiredText(): string {
    const text = this.text();
    if (text === undefined) throw this.error('is missing or empty', 'Give it a value.');
    return text;
  }

  error(cause: string, fix = 'Correct it in the document that starts here.'): InputError {
    const path = this.#path();
    return new InputError(`${path ? `"${path}"` : 'The document'} ${cause}. ${fix}`, this.origin);
  }

  #asWritten(): unknown {
    if (!this.#parent) return this.origin.asWritten();
    const container = this.#parent.#asWritten();
    return typeof container === 'object' && container ? Reflect.get(container, this.#key) : undefined;
  }

  #path(): string {
    if (!this.#parent) return '';
    const above = this.#parent.#path();
    if (typeof this.#key === 'number') return `${above}[${this.#key}]`;
    return above ? `${above}.${this.#key}` : this.#key;
  }
}

function keyLike(name: string, record: Record<string, unknown>): string | undefined {
  return Object.keys(record).find(
    (key) => key.length === name.length && key.toLowerCase() === name.toLowerCase(),
  );
}
