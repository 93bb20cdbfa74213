// The parts that messages are made of.

/** "a", "a and b", "a, b and c", or "a, b, c and 4 more" past the limit. */
export function listOf(items: readonly string[], { limit = 5, joiner = 'and' } = {}): string {
  const shown = items.length > limit ? [...items.slice(0, limit), `${items.length - limit} more`] : items;
  return shown.length < 2 ? shown.join('') : `${shown.slice(0, -1).join(', ')} ${joiner} ${shown.at(-1)}`;
}

export function countOf(count: number, noun: string, plural = `${noun}s`): string {
  return `${count} ${count === 1 ? noun : plural}`;
}

export function truncate(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length - 1).toWellFormed()}…` : text;
}

/** Orders by code unit, so that results do not depend on the machine's locale. */
export function compareText(a: string, b: string): number {
  return a < b ? -1 : Number(a > b);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** `fetch` itself says only "fetch failed" or "terminated". */
export function fetchFailureOf(error: unknown): string {
  return messageOf(error instanceof TypeError ? (error.cause ?? error) : error);
}

const CONTROL_CHARACTERS = /(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gu;

/** Text that is safe for a terminal: control characters are shown as escapes instead of being obeyed. */
export function printable(text: string): string {
  return text.replace(CONTROL_CHARACTERS, unicodeEscape);
}

export function unicodeEscape(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
}

/** "a, b or c" */
export const oneOf = (items: readonly string[]): string => listOf(items, { joiner: 'or' });
