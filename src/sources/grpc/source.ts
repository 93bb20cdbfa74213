// The source for a running server of OLM's registry API. The whole catalog is read, and then served from disk.
import { Client, connectivityState, credentials, status } from '@grpc/grpc-js';
import pLimit from 'p-limit';
import { MAX_BUNDLE_BYTES, MAX_FILE_DOCUMENTS } from '../../catalog/limits.ts';
import type { CatalogProblem } from '../../catalog/model.ts';
import { isRecord } from '../../meta/object.ts';
import { messageOf } from '../../text/errors.ts';
import { printable } from '../../text/printable.ts';
import { truncate } from '../../text/prose.ts';
import { type Access, checkHost } from '../access.ts';
import { BlobFiles } from '../blob-files.ts';
import type { Draft } from '../cache.ts';
import { withinDeadline } from '../deadline.ts';
import { type Keeping, KeptCatalog, PROBLEMS_FILE } from '../kept-catalog.ts';
import { isHost } from '../oci/reference.ts';
import { type CatalogSnapshot, type Source, SourceError } from '../source.ts';
import { PackageBlobs } from './blobs.ts';
import { type BundleMessage, type PackageMessage, registryService } from './protocol.ts';

const PATIENCE_MS = 30_000;
const CALLS_AT_ONCE = 8;
const CHANNEL_OPTIONS = {
  'grpc.max_receive_message_length': MAX_BUNDLE_BYTES,
  // The library would otherwise share a connection, and its wait after a failure, between clients.
  'grpc.use_local_subchannel_pool': 1,
  'grpc.service_config_disable_resolution': 1,
  'grpc.enable_channelz': 0,
  'grpc.enable_http_proxy': 0,
};

export class GrpcSource implements Source {
  readonly #address: string;
  readonly #access: Access;
  readonly #kept: KeptCatalog;
  #client?: Client;
  #changed?: () => void;

  constructor({ address, access, ...keeping }: Keeping & { address: string; access: Access }) {
    // gRPC's own names could reach Unix sockets and name servers, which no rule about hosts would cover.
    const host = address.trim().toLowerCase();
    if (!isHost(host) || !/:\d+$/.test(host)) {
      throw new SourceError(
        `spec.address "${printable(truncate(address, 200))}" is not a host and port. Write it as in catalog.olm.svc:50051.`,
      );
    }
    const { hostname, port } = new URL(`http://${host}`);
    this.#address = `${hostname}:${port || 80}`;
    this.#access = access;
    this.#kept = new KeptCatalog(keeping, this.#address);
  }

  async load(outer: AbortSignal): Promise<CatalogSnapshot> {
    this.#disconnect();
    checkHost(this.#access, new URL(`http://${this.#address}`));
    const client = (this.#client = new Client(
      `dns:${this.#address}`,
      credentials.createInsecure(),
      CHANNEL_OPTIONS,
    ));
    try {
      const snapshot = await withinDeadline(this.#address, outer, (signal) =>
        this.#kept.store((draft) => copyCatalog(client, draft, signal), signal),
      );
      this.#watchConnection(client);
      return snapshot;
    } catch (error) {
      this.#disconnect();
      throw this.#explain(error);
    }
  }

  restore(signal: AbortSignal): Promise<CatalogSnapshot | undefined> {
    return this.#kept.restore(signal);
  }

  watch(changed: () => void): void {
    this.#changed = this.#kept.onLoss = changed;
  }

  close(): void {
    this.#disconnect();
    this.#kept.close();
  }

  /** A server gets new content by being replaced, which breaks the connection. */
  #watchConnection(client: Client): void {
    if (this.#client !== client) return;
    client.getChannel().watchConnectivityState(connectivityState.READY, Infinity, () => {
      // The pause keeps a server that hangs up after each call from being read without end.
      setTimeout(() => this.#client === client && this.#changed?.(), 1000).unref();
    });
  }

  #disconnect(): void {
    const client = this.#client;
    this.#client = undefined;
    client?.close();
  }

  #explain(error: unknown): unknown {
    if (!isRecord(error) || typeof error.code !== 'number' || !('details' in error)) return error;
    const said = printable(truncate(String(error.details), 200));
    if (error.code === status.UNAVAILABLE || error.code === status.DEADLINE_EXCEEDED) {
      const cause = /E[A-Z]{5,}|Name resolution failed/.exec(messageOf(error))?.[0] ?? 'no answer in gRPC';
      return new SourceError(
        `${this.#address} cannot be reached (${cause}). Check that a catalog server listens there, without TLS.`,
      );
    }
    return new SourceError(
      `${this.#address} answers ${status[error.code]} (${said}). Check that it serves OLM's registry API.`,
    );
  }
}

async function copyCatalog(client: Client, draft: Draft, signal: AbortSignal): Promise<string> {
  const files = await BlobFiles.in(draft);
  const packages = new Map<string, PackageBlobs>();
  let count = 0;
  for await (const message of listBundles(client, signal)) {
    if (++count > MAX_FILE_DOCUMENTS)
      throw new SourceError(`The catalog has more than ${MAX_FILE_DOCUMENTS} channel entries. Split it.`);
    const blobs = packages.get(message.packageName) ?? new PackageBlobs(message.packageName);
    packages.set(message.packageName, blobs);
    const blob = blobs.add(message);
    if (blob) await files.add(message.packageName, blob);
  }
  const problems: CatalogProblem[] = [];
  const described = await pLimit(CALLS_AT_ONCE).map(packages, async ([name, blobs]) => {
    signal.throwIfAborted();
    const message = await getPackage(client, name).catch((error: unknown) => {
      problems.push(lookupProblem(name, error));
    });
    return [name, message ? blobs.finish(message) : []] as const;
  });
  for (const [name, blobs] of described) for (const blob of blobs) await files.add(name, blob);
  await draft.append(PROBLEMS_FILE, JSON.stringify(problems));
  return files.digest;
}

/** opm answers UNKNOWN for a package that it cannot look up. Any other fault is the whole server's, and is thrown. */
function lookupProblem(name: string, error: unknown): CatalogProblem {
  if (!isRecord(error) || (error.code !== status.UNKNOWN && error.code !== status.NOT_FOUND)) throw error;
  const said = printable(truncate(String(error.details), 200));
  const message = `The server lists this package's bundles, but cannot describe it (${said}). Repair it in that catalog.`;
  return { severity: 'error', package: name, message };
}

async function* listBundles(client: Client, signal: AbortSignal): AsyncGenerator<BundleMessage> {
  signal.throwIfAborted();
  const { path, requestSerialize, responseDeserialize } = registryService.ListBundles;
  const call = client.makeServerStreamRequest(path, requestSerialize, responseDeserialize, {});
  const cancel = () => call.cancel();
  const silence = setTimeout(
    () => call.destroy(Object.assign(new Error(), { code: status.DEADLINE_EXCEEDED, details: '' })),
    PATIENCE_MS,
  );
  signal.addEventListener('abort', cancel);
  try {
    for await (const message of call.on('error', () => {})) {
      silence.refresh();
      yield message as BundleMessage;
    }
  } finally {
    clearTimeout(silence);
    signal.removeEventListener('abort', cancel);
    cancel();
  }
}

function getPackage(client: Client, name: string): Promise<PackageMessage> {
  const { path, requestSerialize, responseDeserialize } = registryService.GetPackage;
  return new Promise((resolve, reject) => {
    const options = { deadline: Date.now() + PATIENCE_MS };
    client.makeUnaryRequest(path, requestSerialize, responseDeserialize, { name }, options, (error, reply) =>
      error ? reject(error) : resolve(reply as PackageMessage),
    );
  });
}
