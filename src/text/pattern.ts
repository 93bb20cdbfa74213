/** A `*` matches any text. It uses no regular expression, so that no pattern can be slow. */
export function fitsPattern(name: string, pattern: string): boolean {
  const [first = '', ...parts] = pattern.split('*');
  const last = parts.pop();
  if (last === undefined) return name === pattern;
  let position = first.length;
  for (const part of parts) {
    const found = name.indexOf(part, position);
    if (found < 0) return false;
    position = found + part.length;
  }
  return name.startsWith(first) && name.endsWith(last) && position <= name.length - last.length;
}
