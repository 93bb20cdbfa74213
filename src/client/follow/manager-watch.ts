// Tells whether a manager is running, so that nobody waits long for one that is not.
import { hasStatus } from '../../kube/errors.ts';
import { LEASES } from '../../kube/lease.ts';
import type { Access } from '../access.ts';

/** Longer than a leader takes to renew its lease, and than a standby takes to pick up a released one. */
const LOOK_INTERVAL = 2500;
/** For a user who has no way to tell but the manager's silence. */
const LONGEST_SILENCE = 30_000;
const SERVED_BY_MANAGER = '/apis/packages.operators.coreos.com/v1';

type Sign = { is: 'alive' } | { is: 'unknown' } | { is: 'gone'; evidence: string };

export class ManagerWatch {
  readonly #access: Access;
  #lookedAt = 0;
  #sign: Sign = { is: 'unknown' };

  constructor(access: Access) {
    this.#access = access;
  }

  /** Says why there seems to be none, given for how many milliseconds nothing has changed. It takes two looks that agree. */
  async absence(quiet: number, isUnanswered: boolean): Promise<string | undefined> {
    if (quiet < LOOK_INTERVAL / 5 || Date.now() - this.#lookedAt < LOOK_INTERVAL) return undefined;
    const [before, sign] = [this.#sign, await this.#look(isUnanswered)];
    this.#sign = sign;
    this.#lookedAt = Date.now();
    if (
      sign.is === 'gone' &&
      before.is === 'gone' &&
      before.evidence === sign.evidence &&
      quiet >= LOOK_INTERVAL
    )
      return `No manager is running: ${sign.evidence}.`;
    return sign.is === 'unknown' && isUnanswered && quiet >= LONGEST_SILENCE
      ? `No manager has reacted in ${LONGEST_SILENCE / 1000} seconds. Ask the platform team whether one is running.`
      : undefined;
  }

  async #look(isUnanswered: boolean): Promise<Sign> {
    const { client, globalNamespace: namespace } = this.#access;
    const name = `Lease ${namespace}/steward`;
    try {
      const lease = await client.get(LEASES, { namespace, name: 'steward' });
      // One that has answered keeps its lease in another namespace.
      if (!lease) return isUnanswered ? { is: 'gone', evidence: `there is no ${name}` } : { is: 'unknown' };
      const { holderIdentity, renewTime = '', leaseDurationSeconds = 0 } = lease.spec ?? {};
      if (!holderIdentity) return { is: 'gone', evidence: `nobody holds ${name}` };
      const hasExpired = Date.parse(renewTime) + leaseDurationSeconds * 1000 < Date.now();
      return hasExpired
        ? { is: 'gone', evidence: `${name} was last renewed at ${renewTime}` }
        : { is: 'alive' };
    } catch (error) {
      if (!hasStatus(error, 403)) throw error;
    }
    // A team member may not read the lease, but may call the API that the manager serves.
    return client.getPath(SERVED_BY_MANAGER).then(
      (): Sign => ({ is: 'alive' }),
      (error: unknown): Sign =>
        hasStatus(error, 503)
          ? { is: 'gone', evidence: 'its PackageManifest API does not answer' }
          : { is: 'unknown' },
    );
  }
}
