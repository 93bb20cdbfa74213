// Errors reach logs, Events and statuses, which more people may read than the object that they are about.

/** An address without the `user:password@` that someone may have written in it. */
export function withoutUserInfo(address: string): string {
  // No address is this long, and the pattern's time grows with the square of the length.
  return address
    .slice(0, 1000)
    .replace(/^(?:([a-z]+:\/\/).*|[^/]*:.*)@(?=[\w.-]+(?::\d{1,5})?(?:\/|$)|\[)/is, '$1***@');
}

/** The API server's complaint without the values that it prints whole, which may be a Secret's or a pod's variables. */
export function withoutDumps(message: string): string {
  return message
    .replace(/\bgot &.*/g, 'got something else')
    .replace(/(?<=Invalid value: )[\w.&"[\]]*\{.*\}["\]]?/g, (dump) =>
      /\b(?:env|data|stringData)\\?"?:/i.test(dump) ? '(not shown)' : dump,
    );
}
