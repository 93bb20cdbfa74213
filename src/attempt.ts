/** What `work` gives, or nothing if it throws. With `expected`, any other kind of error is thrown again. */
export function attempt<T>(work: () => T, expected?: new (...args: never[]) => Error): T | undefined {
  try {
    return work();
  } catch (error) {
    if (expected && !(error instanceof expected)) throw error;
    return undefined;
  }
}
