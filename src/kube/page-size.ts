// The API server limits a page by its number of objects alone, and one object may be megabytes.

/** The first page is small, since the API server reads and converts a whole page before it is known to be too large. */
export const FIRST_PAGE_SIZE = 25;
const MOST_GROWTH = 10;

/** Chooses the `limit` of each page of one listing, so that its replies stay within some bytes. */
export class PageSize {
  limit: number;
  readonly #mostObjects: number;
  readonly #mostBytes: number | undefined;

  constructor(mostObjects: number, mostBytes?: number) {
    this.#mostObjects = mostObjects;
    this.#mostBytes = mostBytes;
    this.limit = mostBytes === undefined ? mostObjects : Math.min(mostObjects, FIRST_PAGE_SIZE);
  }

  /** A page of one object cannot be made smaller, so it may have any size. */
  get maxBytes(): number | undefined {
    return this.limit > 1 ? this.#mostBytes : undefined;
  }

  /** Aims at half of the bytes, which leaves room for the next objects to be larger. */
  received(objects: number, bytes: number): void {
    if (this.#mostBytes === undefined || objects === 0) return;
    const fitting = Math.floor((objects * this.#mostBytes) / 2 / bytes);
    this.limit = Math.max(1, Math.min(fitting, this.limit * MOST_GROWTH, this.#mostObjects));
  }

  /** The size of the objects is unknown, and a small page costs the API server less than another that is too large. */
  overflowed(): void {
    this.limit = 1;
  }
}
