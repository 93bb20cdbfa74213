// What a conversion webhook, or the end of one, means for the versions that objects are stored in.
import { WRITTEN_BY_ANNOTATION } from '../../api/labels.ts';
import { type Crd, servedVersions } from '../../meta/builtin.ts';
import { convertsByWebhook, hasSameVersions, storedVersions, versionNames } from './versions.ts';

/** Takes the place of the content's hash in a CRD's `written-by` annotation. */
export const UNCONVERTED = 'unconverted';

/** The stored versions whose objects a migration would pass through the webhook. */
export function convertedVersions(live: Crd, to: string): { served: string[]; unserved: string[] } {
  const all = convertsByWebhook(live) ? storedVersions(live).filter((name) => name !== to) : [];
  const isServed = (name: string) => servedVersions(live).includes(name);
  return { served: all.filter(isServed), unserved: all.filter((name) => !isServed(name)) };
}

/** Whether Steward turned its conversion off when its operator was removed, and nobody has turned it on again. */
export function isUnconverted(crd: Crd): boolean {
  const author = crd.metadata.annotations?.[WRITTEN_BY_ANNOTATION] ?? '';
  return !convertsByWebhook(crd) && author.endsWith(`/${UNCONVERTED}`);
}

/** Whether the other CRD's webhook can take over the conversion that has ended, with the versions as they are. */
export function canResumeConversion(live: Crd, other: Crd): boolean {
  return isUnconverted(live) && convertsByWebhook(other) && hasSameVersions(live, other);
}

/** Whether objects show the fields of whichever version they were stored in, and the successor converts them again. */
export function hasMixedObjects(live: Crd, successor: Crd): boolean {
  const stored = storedVersions(live);
  const keepsAll = stored.every((name) => versionNames(successor).includes(name));
  return isUnconverted(live) && stored.length > 1 && convertsByWebhook(successor) && keepsAll;
}
