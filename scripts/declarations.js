// Writes the library's types into dist/types: only the files that its surface reaches.
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

const IMPORT = /(?<=from ['"]|import\(['"])[^'"]+/g;

export function writeDeclarations() {
  // Below node_modules, so that the compiler finds the project's packages from there.
  const all = mkdtempSync('node_modules/.declarations-');
  try {
    const config = {
      extends: '../../tsconfig.json',
      compilerOptions: {
        noEmit: false,
        declaration: true,
        emitDeclarationOnly: true,
        rootDir: '../../src',
        outDir: '.',
      },
      include: [],
      files: ['../../src/library.ts'],
    };
    writeFileSync(join(all, 'tsconfig.json'), JSON.stringify(config));
    execFileSync(process.execPath, ['node_modules/typescript/bin/tsc', '--project', all], {
      stdio: 'inherit',
    });

    const reached = new Set(['library.d.ts']);
    for (const file of reached) {
      const text = readFileSync(join(all, file), 'utf8').replace(IMPORT, (path) => {
        if (!path.startsWith('.'))
          throw new Error(`The library's types reach ${path}, which its users lack, by ${file}.`);
        reached.add(join(dirname(file), path.replace(/\.ts$/, '.d.ts')));
        return path.replace(/\.ts$/, '.js');
      });
      mkdirSync(dirname(join('dist/types', file)), { recursive: true });
      writeFileSync(join('dist/types', file), text);
    }
  } finally {
    rmSync(all, { recursive: true });
  }
}
