import type { CsvReason } from './csv-status.ts';

/** An install cannot go on as things stand. The message names the cause and the fix. */
export class Blocker extends Error {
  readonly reason: CsvReason;
  /** The rights that would lift it, in full and as YAML. */
  readonly missingRights?: string;

  constructor(reason: CsvReason, message: string, options?: ErrorOptions & { missingRights?: string }) {
    super(message, options);
    this.missingRights = options?.missingRights || undefined;
    this.reason = reason;
  }
}

/** The result of some work, or the refusal that it ended in. Other errors are thrown on. */
export function orBlocker<T>(work: () => T): T | Blocker {
  try {
    return work();
  } catch (error) {
    return asBlocker(error);
  }
}

export function asBlocker(error: unknown): Blocker {
  if (error instanceof Blocker) return error;
  throw error;
}
