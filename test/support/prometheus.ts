import { spawnSync } from 'node:child_process';
import { findOnPath } from '../../src/sandbox/programs.ts';

/** From Debian's package prometheus, or promtool where that is its own. */
export const hasPromtool = findOnPath('promtool') !== undefined;

export function promtool(args: string[], input?: string) {
  const { status, stdout, stderr } = spawnSync('promtool', args, { input, encoding: 'utf8' });
  return { status, output: stdout + stderr };
}

/** A manager's metrics, as text and by series. */
export async function scrape(address: string) {
  const text = await (await fetch(`http://${address}/metrics`)).text();
  const samples = [...text.matchAll(/^(\w.*) (\S+)$/gm)].map(([, series, value]) => [series, Number(value)]);
  return { text, series: Object.fromEntries(samples) };
}
