import { isRecord } from '../../meta/object.ts';
import { fingerprintOf } from '../digest.ts';
import { withoutCrdDescriptions } from '../documents/abridge.ts';
import type { Field } from '../documents/field.ts';
import { hasDataExtension, parseDocument } from '../documents/parse.ts';
import type { RawDocument } from '../documents/split.ts';
import type { Api, CatalogProblem, Property } from '../model.ts';
import { InputError, problemOf, warningAt } from '../problem.ts';
import { type Blob, type BundlesBlob, packageField, readBlob } from './blob.ts';
import type { BundleBlob } from './bundle-blob.ts';

/** Where to find a blob's document again, and how to tell that it is the same. */
export interface InlineSpan {
  package: string;
  /** The bundle's name. Absent for the package's own blob. */
  name?: string;
  line: number;
  offset: number;
  length: number;
  fingerprint: string;
}

interface FileReading {
  blobs: Blob[];
  spans: InlineSpan[];
  problems: CatalogProblem[];
}

const MOST_FAULTS = 200;
const APIS_SHARED_PER_KIND = 16;
const CATALOG_SCHEMA = /\bschema["']?\s*:\s*["']?olm\./i;
const PACKAGE_KEY = /(?:^package|"package")\s*:\s*["']?([a-z\d][a-z\d-]{0,62})/gim;

export function strayFile(file: string): CatalogProblem {
  const message =
    'This is neither a catalog file nor part of a bundle, so it is ignored. List it in .indexignore.';
  return warningAt({ file }, message);
}

/** Collects the blobs of one file, a document at a time. */
export class CatalogFileReader {
  readonly #file: string;
  readonly #blobs: Blob[] = [];
  readonly #bundlesByPackage = new Map<string, BundlesBlob>();
  readonly #spans: InlineSpan[] = [];
  readonly #faults: CatalogProblem[] = [];
  readonly #recentApis = new Map<string | undefined, { type: string; value: Partial<Api> }[]>();
  #lastGroup?: string;
  #isCatalog = false;

  constructor(file: string) {
    this.#file = file;
  }

  /** Throws an InputError once the file is not worth reading further. */
  add(raw: RawDocument): void {
    for (const field of this.#parse(raw)) {
      try {
        this.#addValue(field, raw);
      } catch (error) {
        const name = isRecord(field.value) ? packageField(field).value : undefined;
        this.#addFault(error, name && typeof name === 'string' ? [name] : []);
      }
    }
  }

  /** `failure` is what stopped the reading early, if anything did. */
  finish(failure?: CatalogProblem): FileReading {
    const faults = failure ? [...this.#faults, failure] : this.#faults;
    if (!this.#isCatalog && (faults.length === 0 || !hasDataExtension(this.#file))) {
      return { blobs: [], spans: [], problems: [strayFile(this.#file)] };
    }

    // A fault that names no package could be a part of any package in the file.
    const packages = [...new Set(this.#blobs.map((blob) => blob.package))];
    const nameless = faults.find((fault) => fault.package === undefined);
    const problems = faults.filter((fault) => fault.package !== undefined);
    if (nameless && packages.length === 0) problems.push(nameless);
    else if (nameless) for (const name of packages) problems.push({ ...nameless, package: name });
    return { blobs: this.#blobs, spans: this.#spans, problems };
  }

  #parse(raw: RawDocument): Field[] {
    try {
      return parseDocument(raw, withoutCrdDescriptions);
    } catch (error) {
      const text = raw.bytes.toString('latin1');
      this.#isCatalog ||= CATALOG_SCHEMA.test(text);
      this.#addFault(error, new Set(Array.from(text.matchAll(PACKAGE_KEY), ([, name = '']) => name)));
      return [];
    }
  }

  #addValue(field: Field, raw: RawDocument): void {
    const isBlob = field.get('schema').isPresent || field.get('package').isPresent;
    if (!isBlob && !this.#isCatalog) return;
    this.#isCatalog ||= field.get('schema').isPresent;

    const blob = readBlob(field);
    if (!blob) return;
    if (blob.schema === 'olm.bundle') this.#addBundle(blob);
    else this.#blobs.push(blob);
    if ('hasProfile' in blob && blob.hasProfile)
      this.#addSpan(blob.package, 'bundle' in blob ? blob.bundle.name : undefined, raw);
  }

  #addBundle({ schema, package: name, file, line, bundle }: BundleBlob): void {
    bundle.properties.forEach((property, at, all) => (all[at] = this.#shared(property)));
    let blob = this.#bundlesByPackage.get(name);
    if (!blob) {
      blob = { schema, package: name, file, line, bundles: [], lines: [] };
      this.#bundlesByPackage.set(name, blob);
      this.#blobs.push(blob);
    }
    blob.bundles.push(bundle);
    blob.lines.push(line);
  }

  #addSpan(pkg: string, name: string | undefined, { line, offset, bytes }: RawDocument): void {
    // One document may be a list of very many blobs.
    const last = this.#spans.at(-1);
    const fingerprint = last?.offset === offset ? last.fingerprint : fingerprintOf([bytes]);
    this.#spans.push({ package: pkg, name, line, offset, length: bytes.length, fingerprint });
  }

  /** A package's versions mostly name the same APIs, so one copy of each saves most of the index's memory. */
  #shared(property: Property): Property {
    if (property.type !== 'olm.gvk' && property.type !== 'olm.gvk.required') return property;
    const api = property.value as Partial<Api>;
    const { group, kind, version } = api;
    const recent = this.#recentApis.get(kind) ?? [];
    const known = recent.find(
      ({ type, value }) => type === property.type && value.group === group && value.version === version,
    );
    if (known) return known;
    // A package's kinds are mostly in one group.
    if (group !== undefined && group === this.#lastGroup) api.group = this.#lastGroup;
    else this.#lastGroup = group;
    const added = { type: property.type, value: api };
    this.#recentApis.set(kind, [added, ...recent.slice(0, APIS_SHARED_PER_KIND - 1)]);
    return added;
  }

  #addFault(error: unknown, packages: Iterable<string>): void {
    const problem = problemOf(error);
    const before = this.#faults.length;
    for (const name of packages) this.#faults.push({ ...problem, package: name });
    if (this.#faults.length === before) this.#faults.push(problem);
    if (this.#faults.length > MOST_FAULTS) {
      throw new InputError('The file has too many faults to read on. Correct the earlier ones.', problem);
    }
  }
}
