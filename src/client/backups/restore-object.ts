// Restores one object. Each result is read from the API server's reply, since the server prunes without an error.
import { claims, volumes } from '../../apply/backup/dependents.ts';
import type { Entry } from '../../apply/backup/format.ts';
import { differences, isStatus, merge, notStored, recreatable } from '../../apply/backup/merge.ts';
import { prune } from '../../check/crd/prune.ts';
import { type Path, showPath } from '../../check/crd/schema.ts';
import { convertsByWebhook, schemaOf } from '../../check/crd/versions.ts';
import { Discovery } from '../../kube/discovery.ts';
import { hasStatus, retryOnConflict } from '../../kube/errors.ts';
import { pause } from '../../kube/timing.ts';
import { type Crd, crds, namespaces, servedVersions } from '../../meta/builtin.ts';
import type { KubeObject, Manifest } from '../../meta/object.ts';
import {
  crdNameOf,
  identityOf,
  isKind,
  joinApiVersion,
  type Resource,
  splitApiVersion,
  typeOf,
} from '../../meta/resource.ts';
import { textAt } from '../../meta/strings.ts';
import { listOf } from '../../text/prose.ts';
import type { Access } from '../access.ts';
import { ifAllowed } from '../visible-namespaces.ts';

const NEW_CRD_TIMEOUT = 30_000;

export interface RestoreOptions {
  dryRun?: boolean;
  /** Whether saved values replace those that were set since. */
  overwrite?: boolean;
}

export interface Result {
  /** Incomplete: some saved data is back, and some is not. Failed: nothing was written. */
  result: 'Created' | 'Updated' | 'Unchanged' | 'Skipped' | 'Incomplete' | 'Failed';
  detail?: string;
}

export class ObjectRestorer {
  readonly #access: Access;
  readonly #options: RestoreOptions;
  readonly #discovery: Discovery;
  /** The identities of the CRDs and namespaces that a dry run would have created. */
  readonly #dryRunCreated = new Set<string>();
  readonly #definitions = new Map<string, Crd | undefined>();

  constructor(access: Access, options: RestoreOptions) {
    this.#access = access;
    this.#options = options;
    this.#discovery = new Discovery(access.client);
  }

  async restore(entry: Entry, resource: Resource): Promise<Result> {
    const { object } = entry;
    const needs = [
      { ...typeOf(crds), metadata: { name: crdNameOf(resource) } },
      { ...typeOf(namespaces), metadata: { name: object.metadata.namespace ?? '' } },
    ];
    if (needs.some((need) => this.#dryRunCreated.has(identityOf(need)))) return { result: 'Created' };
    if (!(await this.#discovery.resourceFor(object.apiVersion, object.kind))) return this.#unserved(resource);

    return retryOnConflict(async () => {
      const live = await this.#access.client.get(resource, object.metadata);
      if (live?.metadata.deletionTimestamp) return failed('It is being deleted. Restore it once it is gone.');
      return live ? this.#update(entry, live, resource) : this.#create(recreatable(object), resource);
    });
  }

  async #create(object: Manifest, resource: Resource): Promise<Result> {
    const { client } = this.#access;
    const cause = await this.#blockerOf(object);
    if (cause) return failed(cause);
    // An operator would act on an object that lacks part of its spec, so such an object is not created.
    const dryRunResult = await client.create(resource, object, { dryRun: true });
    const pruned = differences(object, dryRunResult).missing.filter((path) => !isStatus(path));
    if (pruned.length > 0) return failed(prunedAgain(pruned));

    if (this.#options.dryRun) {
      this.#dryRunCreated.add(identityOf(object));
      const crd = object.status ? await this.#definitionOf(resource) : undefined;
      const lost = crd ? prune(object, schemaOf(crd, splitApiVersion(object.apiVersion).version)).lost : [];
      return lost.length > 0 ? { result: 'Incomplete', detail: prunedAgain(lost) } : { result: 'Created' };
    }
    let stored = await client.create(resource, object);
    if (isKind<KubeObject>(object, crds)) await this.#awaitServed(object as Crd);
    const problems: string[] = [];
    if (notStored([['status']], object, stored).length > 0) {
      try {
        const patch = { metadata: { uid: stored.metadata.uid }, status: object.status };
        stored = await client.patch(resource, object.metadata, patch, { subresource: 'status' });
      } catch (error) {
        if (hasStatus(error, 400, 403, 422))
          problems.push(`It was created without its status: ${error.message}`);
        else if (!hasStatus(error, 404)) throw error;
      }
    }
    const { missing, changed } = differences(object, stored);
    if (problems.length === 0 && missing.length > 0) problems.push(prunedAgain(missing));
    if (changed.length > 0) problems.push(`The cluster changed ${fields(changed)} as it was created.`);
    return problems.length > 0 ? { result: 'Incomplete', detail: problems.join(' ') } : { result: 'Created' };
  }

  async #update(entry: Entry, live: Manifest, resource: Resource): Promise<Result> {
    // A CRD that exists belongs to the operator that is installed now.
    if (isKind<KubeObject>(live, crds)) return { result: 'Unchanged' };
    const { client } = this.#access;
    const { dryRun, overwrite = false } = this.#options;
    const { object, restored, conflicts } = merge(entry, live, overwrite);
    const [ofStatus, others] = [restored.filter(isStatus), restored.filter((path) => !isStatus(path))];

    const pruned: Path[] = [];
    let { metadata } = object;
    const write = async (paths: Path[], subresource?: string) => {
      const stored = await client.replace(resource, { ...object, metadata }, { dryRun, subresource });
      pruned.push(...notStored(paths, object, stored));
      if (!dryRun) ({ metadata } = stored);
    };
    const problems: string[] = [];
    if (others.length > 0) await write(others);
    if (ofStatus.length > 0) {
      // A kind that has no status subresource takes its status with the rest.
      await write(ofStatus, 'status')
        .catch((error: unknown) => (hasStatus(error, 404) ? write(ofStatus) : Promise.reject(error)))
        .catch((error: unknown) => {
          if (!hasStatus(error, 400, 403, 422)) throw error;
          problems.push(`Its status was refused: ${error.message}`);
        });
    }
    const back = (problems.length > 0 ? others : restored).filter((path) => !pruned.includes(path));
    if (pruned.length > 0) problems.push(prunedAgain(pruned));
    if (conflicts.length > 0)
      problems.push(
        `The live object differs in ${fields(conflicts)}. To put the saved values there, add --overwrite.`,
      );
    const detail =
      [...(back.length > 0 ? [`Puts back ${fields(back)}.`] : []), ...problems].join(' ') || undefined;
    if (problems.length > 0) return { result: back.length > 0 ? 'Incomplete' : 'Failed', detail };
    return { result: back.length > 0 ? 'Updated' : 'Unchanged', detail };
  }

  /** Why creating the object would do harm. */
  async #blockerOf(object: Manifest): Promise<string | undefined> {
    if (isKind<KubeObject>(object, crds) && convertsByWebhook(object as Crd))
      return "It needs its operator's conversion webhook. Install the operator, and restore again.";
    const name = isKind<KubeObject>(object, claims) && textAt(object, 'spec', 'volumeName');
    const isGone =
      name && (await ifAllowed(this.#access.client.get(volumes, { name }).then((volume) => !volume)));
    return isGone
      ? `Its PersistentVolume ${name} is gone, and a backup does not contain what was on it.`
      : undefined;
  }

  async #unserved(resource: Resource): Promise<Result> {
    const [name, crd] = [crdNameOf(resource), await this.#definitionOf(resource)];
    const { version } = splitApiVersion(resource.apiVersion);
    return failed(
      crd
        ? `CRD ${name} does not serve ${version}, in which it was saved. Roll the operator back, or convert what "steward backup show" prints.`
        : `CRD ${name} is absent. Install its operator, and restore again.`,
    );
  }

  async #definitionOf(resource: Resource): Promise<Crd | undefined> {
    const name = crdNameOf(resource);
    if (!this.#definitions.has(name))
      this.#definitions.set(name, await ifAllowed(this.#access.client.get(crds, { name })));
    return this.#definitions.get(name);
  }

  /** If time runs out, the CRD's objects are each reported as not served. */
  async #awaitServed(crd: Crd): Promise<void> {
    const { group, names } = crd.spec;
    const deadline = Date.now() + NEW_CRD_TIMEOUT;
    for (const version of servedVersions(crd)) {
      while (Date.now() < deadline) {
        this.#discovery.forget(group);
        if (await this.#discovery.resourceFor(joinApiVersion(group, version), names.kind)) break;
        await pause(100, this.#access.signal);
      }
    }
  }
}

function failed(detail: string): Result {
  return { result: 'Failed', detail };
}

function fields(paths: Path[]): string {
  return listOf(paths.map(showPath));
}

function prunedAgain(paths: Path[]): string {
  return `The live CRD prunes ${fields(paths)}. Go back to a version of the operator whose CRD has that, and restore again.`;
}
