// Asks the person at the terminal.
import { createInterface } from 'node:readline';
import { printable } from '../text/printable.ts';

export function canAsk(): boolean {
  return process.stdin.isTTY && process.stderr.isTTY;
}

export function ask(question: string): Promise<boolean> {
  process.stderr.write(`${printable(question)} [y/N] `);
  const lines = createInterface({ input: process.stdin, terminal: false });
  return new Promise<boolean>((resolve) => {
    lines
      .once('line', (answer) => resolve(/^y(es)?$/i.test(answer.trim())))
      .once('close', () => resolve(false));
  }).finally(() => lines.close());
}
