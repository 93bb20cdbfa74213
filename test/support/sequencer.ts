// Vitest orders files by the times of the previous run, which a new machine lacks. This order is the same everywhere.
import { readFileSync } from 'node:fs';
import { BaseSequencer, type TestSpecification } from 'vitest/node';

/** These files run much longer than their size suggests. */
const LONG = /(short|parsers|backpressure|sandbox|command-line)\.(test|e2e)\.ts$/;

/**
 * Files with concurrent tests keep both cores busy, so they come last, apart from the tests of leases and time limits.
 * In each group the longest files start first, so that the workers end together.
 */
export class Sequencer extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    const ranked = files.map((file) => {
      const source = readFileSync(file.moduleId, 'utf8');
      const group = LONG.test(file.moduleId)
        ? 0
        : source.includes('runConcurrently(')
          ? 3
          : /useCluster\(|startCluster\(|ControlPlane\(/.test(source)
            ? 1
            : 2;
      return { file, group, size: source.length };
    });
    return ranked.toSorted((a, b) => a.group - b.group || b.size - a.size).map(({ file }) => file);
  }
}
