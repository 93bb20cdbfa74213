// Vitest orders files by the times of the previous run, which a new machine lacks. This order is the same everywhere.
import { readFileSync } from 'node:fs';
import { BaseSequencer, type TestSpecification } from 'vitest/node';

/** These files run much longer than their size suggests. */
const LONG = /(short|parsers|backpressure|sandbox|command-line)\.(test|e2e)\.ts$/;

/** A file's group is that of the first pattern which its source matches. The other files are group 3. */
const GROUPS: [RegExp, number][] = [
  // These replace the worker's control plane, so they come before it is started.
  [/startCluster\(|startTestControlPlane\(|(audit|admissionWebhooks|controllerManagerFlags):/, 1],
  // These need it without Steward's CRDs, so they come before those are installed.
  [/borrowControlPlane\(|bare: true|useWidgets\(|useCluster } from '\.\/fixtures/, 2],
  // These keep both cores busy, so they come last, away from the tests of leases and time limits.
  [/runConcurrently\(/, 4],
];

/** In each group the longest files start first, so that the workers end together. */
export class Sequencer extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    const ranked = files.map((file) => {
      const source = readFileSync(file.moduleId, 'utf8');
      const group = LONG.test(file.moduleId)
        ? 0
        : (GROUPS.find(([pattern]) => pattern.test(source))?.[1] ?? 3);
      return { file, group, size: source.length };
    });
    return ranked.toSorted((a, b) => a.group - b.group || b.size - a.size).map(({ file }) => file);
  }
}
