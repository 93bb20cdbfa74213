export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** `fetch` itself says only "fetch failed" or "terminated". */
export function fetchFailureOf(error: unknown): string {
  return messageOf(error instanceof TypeError ? (error.cause ?? error) : error);
}
