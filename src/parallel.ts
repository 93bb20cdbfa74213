import pLimit from 'p-limit';

/** Like `Promise.all`, but lets all the work end before it throws, so that none outlives what cleans up after it. */
export async function allEnded<T extends readonly unknown[] | []>(work: T) {
  await Promise.allSettled(work);
  return Promise.all(work);
}

/** How many requests one piece of work sends to the API server at a time. */
export const PARALLEL_REQUESTS = 8;

/** Works on a few items at a time. One that fails does not stop the others. */
export function inParallel<T, R>(items: T[], work: (item: T) => Promise<R>): Promise<R[]> {
  const limit = pLimit(PARALLEL_REQUESTS);
  return allEnded(items.map((item) => limit(work, item)));
}
