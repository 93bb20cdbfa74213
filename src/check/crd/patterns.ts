// Go's regular expressions, which differ from JavaScript's in syntax and run in linear time.
import { RE2JS } from '@bufbuild/re2';

/** A counted repeat compiles to a thousand times its length, so this bounds memory. */
const LONGEST_PATTERN = 4096;

export function compilePattern(pattern: string): RE2JS {
  if (pattern.length > LONGEST_PATTERN)
    throw new Error(`a pattern is longer than ${LONGEST_PATTERN} characters`);
  return RE2JS.compile(pattern);
}
