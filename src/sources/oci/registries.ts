// Finds the repositories that may have an image, and keeps their connections and tokens.
import { LRUCache } from 'lru-cache';
import { sameJson } from '../../meta/hash.ts';
import { type Access, AccessRefused } from '../access.ts';
import { LastingFailure, SourceError, UnusableContent } from '../source.ts';
import { Http, type HttpOptions } from './http.ts';
import { type RegistryCredential, credentialsMatching } from './docker-config.ts';
import type { Repository, WritableRepository } from './manifest.ts';
import { nameOf, parseReference, type Reference } from './reference.ts';
import { RemoteRepository } from './remote.ts';

/** Images whose names start with `source` are first sought under `mirror`. */
export interface Mirror {
  source: string;
  mirror: string;
}

export interface NetworkSettings extends Omit<HttpOptions, 'access'> {
  mirrors?: Mirror[];
}

export interface Credentials {
  registryCredentials: RegistryCredential[];
  caCertificates?: string[];
  /** Where credentials come from, for the message that they are missing or wrong. */
  advice: string;
}

/** Somewhere to read images from. */
export interface Images {
  /** Does the work on each repository that may have the image, until it succeeds. */
  read<T>(reference: Reference, work: (repository: Repository) => Promise<T>): Promise<T>;
}

interface RegistriesOptions extends NetworkSettings {
  access: Access;
  /** Called at each use, because the passwords of cloud registries expire within hours. */
  credentials: (reference: Reference) => Promise<Credentials>;
}

export class Registries implements Images {
  readonly #options: RegistriesOptions;
  readonly #repositories = new LRUCache<string, RemoteRepository>({ max: 64 });
  #network?: { caCertificates: string[]; http: Http };

  constructor(options: RegistriesOptions) {
    this.#options = options;
  }

  async read<T>(reference: Reference, work: (repository: Repository) => Promise<T>): Promise<T> {
    const failures: SourceError[] = [];
    for (const candidate of [...mirrorsOf(reference, this.#options.mirrors), reference]) {
      try {
        return await work(await this.#open(candidate, false));
      } catch (error) {
        if (!(error instanceof SourceError) || error instanceof UnusableContent) throw error;
        failures.push(error);
      }
    }
    if (failures.length === 1) throw failures[0];
    const Failure =
      [AccessRefused, LastingFailure].find((kind) => failures.every((failure) => failure instanceof kind)) ??
      SourceError;
    throw new Failure([...new Set(failures.map(({ message }) => message))].join(' '));
  }

  writable(reference: Reference): Promise<WritableRepository> {
    return this.#open(reference, true);
  }

  async #open(reference: Reference, isWritable: boolean): Promise<RemoteRepository> {
    const { advice, ...credentials } = await this.#options.credentials(reference);
    const caCertificates = [...(this.#options.caCertificates ?? []), ...(credentials.caCertificates ?? [])];
    if (!this.#network || !sameJson(this.#network.caCertificates, caCertificates)) {
      this.#network = { caCertificates, http: new Http({ ...this.#options, caCertificates }) };
      this.#repositories.clear();
    }
    const registryCredentials = credentialsMatching(reference, credentials.registryCredentials);
    const key = JSON.stringify([nameOf(reference), isWritable, registryCredentials, advice]);
    const repository =
      this.#repositories.get(key) ??
      new RemoteRepository(reference, { http: this.#network.http, registryCredentials, advice, isWritable });
    this.#repositories.set(key, repository);
    return repository;
  }
}

/** The longest source first. */
function mirrorsOf(reference: Reference, mirrors: Mirror[] = []): Reference[] {
  const name = nameOf(reference);
  return mirrors
    .filter(({ source }) => `${name}/`.startsWith(`${source}/`))
    .sort((a, b) => b.source.length - a.source.length)
    .map(({ source, mirror }) => {
      const { registry, repository } = parseReference(mirror + name.slice(source.length));
      return { ...reference, registry, repository };
    });
}
