import type { Activity } from './activity.ts';

/** Answers scrapes. A manager that is never scraped never loads what that takes. */
export function scraperOf(activity: Activity): () => Promise<string> {
  let loading: Promise<() => Promise<string>> | undefined;
  return async () => {
    const scrape = await (loading ??= import('./exposition.ts').then(({ expose }) => expose(activity)));
    return scrape();
  };
}
