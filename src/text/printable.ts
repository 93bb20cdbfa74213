const CONTROL_CHARACTERS = /(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gu;

/** Text that is safe for a terminal: control characters are shown as escapes instead of being obeyed. */
export function printable(text: string): string {
  return text.replace(CONTROL_CHARACTERS, unicodeEscape);
}

export function unicodeEscape(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
}
