import type { Logger } from 'pino';
import { keyOf, type ObjectName } from '../meta/object.ts';
import { messageOf } from '../text/prose.ts';
import type { KubeClient } from './client.ts';
import { hasStatus, isAbort } from './errors.ts';
import { LeaseLock } from './lease.ts';
import { pause } from './timing.ts';

/** In milliseconds, each shorter than the one before. */
export interface Durations {
  /** How long others wait for a leader that has gone quiet. */
  lease: number;
  /** How long a leader goes on without a renewal. */
  renewDeadline: number;
  /** The time between attempts to take or renew the lease. */
  retry: number;
}

interface Election {
  client: KubeClient;
  lease: ObjectName;
  identity: string;
  log: Logger;
  signal: AbortSignal;
  durations?: Durations;
}

/** In the proportions that Kubernetes' own components use. */
export function durationsFor(lease: number): Durations {
  return { lease, renewDeadline: (lease * 10) / 15, retry: (lease * 2) / 15 };
}

const DURATIONS = durationsFor(15_000);

/**
 * Waits for the lease and runs `lead`, whose signal aborts at shutdown or when the lease is lost.
 * The lease is kept until `lead` has returned, and then released. Rejects if it was lost.
 */
export async function whileLeading(
  election: Election,
  lead: (signal: AbortSignal) => Promise<void>,
): Promise<void> {
  const candidate = new Candidate(election);
  const since = await candidate.acquire();
  if (since === undefined) return;

  const term = new Term(election.signal, since + candidate.durations.renewDeadline);
  const finished = new AbortController();
  const renewing = candidate.renew(term, finished.signal);
  let failure: { error: unknown } | undefined;
  try {
    term.signal.throwIfAborted();
    await lead(term.signal);
  } catch (error) {
    if (!term.signal.aborted || !isAbort(error, term.signal)) failure = { error };
  }
  term.end();
  finished.abort();
  await renewing;

  if (term.lostBecause) throw new Error(`lost the lease ${keyOf(election.lease)}: ${term.lostBecause}`);
  await candidate.release();
  if (failure) throw failure.error;
}

class Candidate {
  readonly durations: Durations;
  readonly #election: Election;
  readonly #lock: LeaseLock;
  readonly #log: Logger;
  #lastReport?: string;

  constructor(election: Election) {
    const { client, lease, identity, log, durations = DURATIONS } = election;
    this.durations = durations;
    this.#election = election;
    // A request that hangs leaves time for a second one.
    this.#lock = new LeaseLock(client.urgent(durations.renewDeadline / 2), lease, identity, durations.lease);
    this.#log = log.child({ lease: keyOf(lease), identity });
  }

  /** Gives the time from which the lease is ours, or nothing if shutdown came first. */
  async acquire(): Promise<number | undefined> {
    const { signal, identity } = this.#election;
    while (!signal.aborted) {
      const asked = performance.now();
      if ((await this.#claim()) === identity) return asked;
      await pause(this.durations.retry, signal);
    }
    return undefined;
  }

  async renew(term: Term, finished: AbortSignal): Promise<void> {
    for (;;) {
      await pause(this.durations.retry, finished);
      if (finished.aborted || !term.isCurrent()) return;
      // The term counts from the request, since other candidates may see the renewal long before its reply arrives.
      const asked = performance.now();
      const holder = await this.#claim();
      if (finished.aborted) return;
      if (holder === this.#election.identity) term.extend(asked + this.durations.renewDeadline);
      else if (holder) term.lose(`${holder} holds it now`);
    }
  }

  async release(): Promise<void> {
    try {
      await this.#lock.release();
      this.#log.info('released the lease');
    } catch (err) {
      this.#log.warn({ err }, 'cannot release the lease; it will expire');
    }
  }

  /** Returns the lease's holder, if the request succeeded. A repeated outcome is not logged again. */
  async #claim(): Promise<string | undefined> {
    try {
      const holder = await this.#lock.claim();
      const report =
        holder === this.#election.identity
          ? 'holding the lease'
          : `waiting for the lease, which ${holder} holds`;
      if (this.#isNew(report)) this.#log.info(report);
      return holder;
    } catch (err) {
      if (!hasStatus(err, 409) && this.#isNew(messageOf(err)))
        this.#log.warn({ err }, 'cannot claim the lease; will try again');
      return undefined;
    }
  }

  #isNew(report: string): boolean {
    const isNew = report !== this.#lastReport;
    this.#lastReport = report;
    return isNew;
  }
}

/** The time during which we may act as leader. */
class Term {
  lostBecause?: string;
  readonly #controller = new AbortController();
  readonly #shutdown: AbortSignal;
  readonly #abort = () => this.#controller.abort();
  #deadline = Infinity;
  #timer?: NodeJS.Timeout;

  constructor(shutdown: AbortSignal, deadline: number) {
    this.#shutdown = shutdown;
    if (shutdown.aborted) this.#abort();
    shutdown.addEventListener('abort', this.#abort);
    this.extend(deadline);

    // A process that wakes from a pause may run other callbacks before the timer's. The client asks the
    // signal before each request, so looking at the clock here keeps those callbacks from writing.
    this.signal.throwIfAborted = () => {
      if (!this.isCurrent() || this.signal.aborted) throw this.signal.reason;
    };
  }

  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  isCurrent(): boolean {
    if (performance.now() >= this.#deadline) this.#expire();
    return this.lostBecause === undefined;
  }

  extend(deadline: number): void {
    if (!this.isCurrent()) return;
    this.#deadline = deadline;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#expire(), Math.max(0, deadline - performance.now()));
  }

  lose(because: string): void {
    this.lostBecause ??= because;
    this.#abort();
  }

  end(): void {
    clearTimeout(this.#timer);
    this.#deadline = Infinity;
    this.#shutdown.removeEventListener('abort', this.#abort);
    this.#abort();
  }

  #expire(): void {
    this.lose('it could not be renewed in time');
  }
}
