// The built manager as a process, and what it costs: requests from the audit log, CPU and memory from /proc.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createReadStream, openSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout } from 'node:timers/promises';
import { until } from './stage.js';

const QUIET_MS = 5000;
const TICKS_A_SECOND = 100;

export class MeteredManager {
  #stage;
  #flags;
  #child;
  /** Rejects if the manager ends without being told to. */
  #crash;
  #audited = 0;

  constructor(stage, flags) {
    this.#stage = stage;
    this.#flags = flags;
  }

  async start() {
    const { folder, managerKubeconfig } = this.#stage;
    const log = join(folder, 'manager.log');
    const flags = [
      `--kubeconfig=${managerKubeconfig}`,
      `--cache-dir=${join(folder, 'cache')}`,
      '--listen=127.0.0.1:0',
      ...this.#flags,
    ];
    // Options for Node, such as --cpu-prof.
    const node = process.env.STEWARD_BENCH_NODE?.match(/\S+/g) ?? [];
    const child = spawn(process.execPath, [...node, 'dist/main.js', 'run', ...flags], {
      stdio: ['ignore', openSync(log, 'w'), 'inherit'],
    });
    this.#child = child;
    this.#crash = once(this.#child, 'exit').then(() => {
      const lastWords = readFileSync(log, 'utf8').trimEnd().split('\n').at(-1);
      return child.killed
        ? new Promise(() => {})
        : Promise.reject(new Error(`The manager ended: ${lastWords}`));
    });
    await Promise.race([this.#crash, until(() => readFileSync(log, 'utf8').includes('"msg":"ready"'), 20)]);
  }

  async stop() {
    if (this.#child?.kill()) await once(this.#child, 'exit');
  }

  /** The job gives its own time. Its requests are counted until five seconds pass with no write. */
  async measure(job) {
    await this.#settle();
    const [child, before] = [this.#child, this.#cpuSeconds()];
    const seconds = await Promise.race([job(), this.#crash]);
    const requests = await this.#settle();
    return {
      seconds,
      requests,
      cpuSeconds: this.#cpuSeconds() - (child === this.#child ? before : 0),
      peakMiB: Math.round(this.memory('VmHWM')),
    };
  }

  /** In MiB. */
  memory(field) {
    const status = readFileSync(`/proc/${this.#child.pid}/status`, 'utf8');
    return Number(new RegExp(`${field}:\\s+(\\d+)`).exec(status)[1]) / 1024;
  }

  #cpuSeconds() {
    const [user, system] = readFileSync(`/proc/${this.#child.pid}/stat`, 'utf8')
      .split(') ')[1]
      .split(' ')
      .slice(11, 13);
    return (Number(user) + Number(system)) / TICKS_A_SECOND;
  }

  async #settle() {
    const requests = [];
    for (let isBusy = true; isBusy;) {
      await setTimeout(QUIET_MS);
      const fresh = await this.#newRequests();
      for (const request of fresh) requests.push(request);
      isBusy = fresh.some(({ isWrite }) => isWrite);
    }
    return requests;
  }

  async #newRequests() {
    const unread = await text(createReadStream(this.#stage.auditLog, { start: this.#audited }));
    const whole = unread.slice(0, unread.lastIndexOf('\n') + 1);
    this.#audited += Buffer.byteLength(whole);
    return whole
      .split('\n')
      .filter(Boolean)
      .map((line) => JSON.parse(line))
      .filter(({ verb, objectRef }) => verb !== 'watch' && objectRef?.resource !== 'leases')
      .map(({ verb, objectRef: { resource, subresource } = {}, requestURI, responseStatus }) => ({
        isWrite: !['get', 'list'].includes(verb),
        kind: [verb, resource, subresource, requestURI.includes('dryRun') && '(dry run)', responseStatus.code]
          .filter(Boolean)
          .join(' '),
      }));
  }
}
