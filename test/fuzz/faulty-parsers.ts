// Parsers with one fault each, to show that the cage notices it.
import assert from 'node:assert/strict';
import { symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Parser } from './child.ts';

export const parsers: Record<string, Parser> = {
  sound: { run: () => {} },
  backtracks: { run: () => /^(a+)+$/.test(`${'a'.repeat(60)}!`) },
  waits: { run: () => new Promise(() => {}) },
  sleeps: { run: () => new Promise((resolve) => setTimeout(resolve, 3_600_000)) },
  'fills the heap': { run: () => Array.from({ length: 2000 }, () => Array(100_000).fill(0.5)) },
  'fills buffers': { run: () => Array.from({ length: 1000 }, () => Buffer.alloc(2 ** 20, 1)) },
  crashes: { run: (input) => input.no.field, rejections: [Error] },
  'hides a crash': {
    run(input) {
      try {
        return input.no.field;
      } catch (error: any) {
        throw new Error(`Bad input: ${error.message}`);
      }
    },
    rejections: [Error],
  },
  pollutes: { run: (input) => (input.constructor.prototype.polluted = true) },
  'writes outside': { run: (_, folder) => writeFileSync(join(folder, '../stray'), ''), writes: true },
  'links outside': { run: (_, folder) => symlinkSync('..', join(folder, 'up')), writes: true },
  'fails a round trip': { run: () => assert.equal(1, 2), rejections: [Error] },
};
