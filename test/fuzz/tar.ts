// Writes tar archives field by field, since a library would refuse to write a wrong one.

export interface TarEntry {
  name: string;
  /** The type flag: 0 is a file, 1 a hard link, 2 a symbolic one, 5 a folder and x a pax header. */
  type?: string;
  link?: string;
  content?: string;
  /** In place of the content's length. */
  size?: string;
}

export function tarOf(entries: TarEntry[]): Buffer {
  const blocks = entries.flatMap(({ name, type = '0', link = '', content = '', size }) => {
    const [header, body] = [Buffer.alloc(512), Buffer.from(content)];
    header.write(name, 0, 100);
    header.write('0000644', 100);
    header.write(size ?? body.length.toString(8).padStart(11, '0'), 124, 12, 'latin1');
    header.write(`${' '.repeat(8)}${type}`, 148);
    header.write(link, 157, 100);
    header.write('ustar\u000000', 257);
    const checksum = header.reduce((sum, byte) => sum + byte, 0);
    header.write(`${checksum.toString(8).padStart(6, '0')}\0`, 148);
    return [header, body, Buffer.alloc(-body.length & 511)];
  });
  return Buffer.concat([...blocks, Buffer.alloc(1024)]);
}

/** A header that overrides one field of the entry after it. */
export function pax(field: string, value: string): TarEntry {
  const rest = Buffer.byteLength(` ${field}=${value}\n`);
  const length = rest + String(rest + String(rest).length).length;
  return { name: 'pax', type: 'x', content: `${length} ${field}=${value}\n` };
}
