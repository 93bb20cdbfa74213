import type { Catalog } from '../catalog/catalog.ts';
import type { Bundle, BundleContent } from '../catalog/model.ts';

/** A catalog as it was at one moment. */
export interface CatalogSnapshot {
  catalog: Catalog;
  /** Loads a bundle's manifests. Rejects with a SourceError if they are no longer what was indexed. */
  content(bundle: Bundle, signal?: AbortSignal): Promise<BundleContent>;
}

/** Where a catalog comes from. */
export interface Source {
  /** Rejects with a SourceError when there is nothing to serve. */
  load(signal: AbortSignal): Promise<CatalogSnapshot>;
  /** Calls `changed` whenever another `load` may give something new, until the signal aborts. */
  watch(changed: () => void, signal: AbortSignal): void;
}

/** Its message names the cause and the fix, and is shown on the CatalogSource or the Subscription. */
export class SourceError extends Error {}
