export type Labels = Record<string, string>;
export type Sample = [labels: Labels, value: number];

/** Counts by labels, as a Prometheus counter does, without the library. */
export class Tally {
  readonly #samples = new Map<string, Sample>();

  add(labels: Labels = {}, amount = 1): void {
    const key = JSON.stringify(labels);
    this.#samples.set(key, [labels, (this.#samples.get(key)?.[1] ?? 0) + amount]);
  }

  /** Forgets every series but these, and starts those that are new at zero. */
  keepOnly(series: Labels[]): this {
    const kept = new Set(series.map((labels) => JSON.stringify(labels)));
    for (const key of this.#samples.keys()) if (!kept.has(key)) this.#samples.delete(key);
    for (const labels of series) this.add(labels, 0);
    return this;
  }

  get size(): number {
    return this.#samples.size;
  }

  samples(): Sample[] {
    return [...this.#samples.values()];
  }
}
