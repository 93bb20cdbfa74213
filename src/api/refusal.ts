import type { CsvReason } from './csv-status.ts';

/** An install cannot go on as things stand. The message names the cause and the fix. */
export class Refusal extends Error {
  readonly reason: CsvReason;
  /** The rights that would lift it, in full and as YAML. */
  readonly remedy?: string;

  constructor(reason: CsvReason, message: string, options?: ErrorOptions & { remedy?: string }) {
    super(message, options);
    this.remedy = options?.remedy || undefined;
    this.reason = reason;
  }
}

/** The result of some work, or the refusal that it ended in. Other errors are thrown on. */
export function orRefusal<T>(work: () => T): T | Refusal {
  try {
    return work();
  } catch (error) {
    return asRefusal(error);
  }
}

export function asRefusal(error: unknown): Refusal {
  if (error instanceof Refusal) return error;
  throw error;
}
