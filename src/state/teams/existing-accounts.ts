import type { Logger } from 'pino';
import { MANAGED_LABEL } from '../../api/labels.ts';
import type { Account } from '../../check/policy/accounts.ts';
import { TOKEN_ACCOUNT_ANNOTATION, TOKEN_TYPE } from '../../check/policy/pods.ts';
import { type RoleName, subjectOf, subjectsOf } from '../../check/rbac.ts';
import type { KubeClient } from '../../kube/client.ts';
import { Informer, type InformerOptions } from '../../kube/informer.ts';
import { untilAborted } from '../../kube/timing.ts';
import { clusterRoleBindings, roleBindings, roles, secrets, serviceAccounts } from '../../meta/builtin.ts';
import { keyOf, type Manifest, pickKeys } from '../../meta/object.ts';
import { type Resource, typeOf } from '../../meta/resource.ts';

/** Every ServiceAccount is in these groups. */
const EVERYONE = ['Group system:authenticated', 'Group system:serviceaccounts'];

/** Who is bound to which role. It is watched only once a team has changed what a pod runs. */
export class ExistingAccounts {
  readonly #bindings: Informer<Manifest>[];
  readonly #managedRoles: Informer<Manifest>;
  readonly #accounts: Informer<Manifest>;
  readonly #tokens: Informer<Manifest>;
  /** Each cache, with the keys under which its objects are asked for. */
  readonly #watched = new Map<Informer<Manifest>, (object: Manifest) => string[]>();
  readonly #consulted = new Set<string>();
  readonly #signal: AbortSignal;
  #isRunning = false;

  constructor(client: KubeClient, log: Logger, signal: AbortSignal) {
    const watch = (
      resource: Resource<Manifest>,
      options: Omit<InformerOptions<Manifest>, 'log'>,
      keysOf = ({ metadata }: Manifest) => [`${resource.kind} ${keyOf(metadata)}`],
    ) => {
      const informer = new Informer(client, resource, { ...options, log, transform: trimmed });
      this.#watched.set(informer, keysOf);
      return informer;
    };
    this.#bindings = [roleBindings, clusterRoleBindings].map((resource) =>
      watch(resource, { indexes: { subject: subjectsOf }, pageSize: 250 }, subjectsOf),
    );
    this.#managedRoles = watch(roles, { labelSelector: `${MANAGED_LABEL}=true` });
    this.#accounts = watch(serviceAccounts, { metadataOnly: true });
    this.#tokens = watch(secrets, { metadataOnly: true, fieldSelector: `type=${TOKEN_TYPE}` });
    this.#signal = signal;
  }

  async ready(): Promise<void> {
    const informers = [...this.#watched.keys()];
    if (!this.#isRunning) for (const informer of informers) void informer.run(this.#signal);
    this.#isRunning = true;
    await untilAborted(Promise.all(informers.map(({ synced }) => synced)), this.#signal);
  }

  exists(account: Account): boolean {
    return this.#get(this.#accounts, account) !== undefined;
  }

  /** The name of the ServiceAccount whose token is in a Secret. */
  tokenIn(secret: Account): string | undefined {
    return this.#get(this.#tokens, secret)?.metadata.annotations?.[TOKEN_ACCOUNT_ANNOTATION];
  }

  /** A Role of Steward's. `ExistingRoles` has all other roles. */
  managedRole(name: RoleName): Manifest | undefined {
    return name.kind === roles.kind ? this.#get(this.#managedRoles, name) : undefined;
  }

  /** Leaves out the bindings that apply to every ServiceAccount. */
  bindingsOf({ name, namespace }: Account): Manifest[] {
    return this.#bindingsFor([subjectOf({ namespace, name }), `Group system:serviceaccounts:${namespace}`]);
  }

  bindingsOfEveryone(): Manifest[] {
    return this.#bindingsFor(EVERYONE);
  }

  /** Reports a change to anything that has been asked for. */
  onChange(listener: () => void): void {
    for (const [informer, keysOf] of this.#watched) {
      informer.onChange((current, previous) => {
        const keys = [current, previous].flatMap((side) => (side ? keysOf(side) : []));
        if (keys.some((key) => this.#consulted.has(key))) listener();
      });
    }
  }

  #get(informer: Informer<Manifest>, name: Account | RoleName): Manifest | undefined {
    this.#consulted.add(`${informer.resource.kind} ${keyOf(name)}`);
    return informer.get(name);
  }

  #bindingsFor(subjects: string[]): Manifest[] {
    for (const subject of subjects) this.#consulted.add(subject);
    const found = this.#bindings.flatMap((informer) =>
      subjects.flatMap((subject) => informer.byIndex('subject', subject)),
    );
    return [...new Set(found)];
  }
}

function trimmed({ metadata, rules, roleRef, subjects, ...type }: Manifest): Manifest {
  const { name, namespace, uid, resourceVersion } = metadata;
  const annotations = pickKeys(metadata.annotations, (key) => key === TOKEN_ACCOUNT_ANNOTATION);
  return {
    ...typeOf(type),
    metadata: { name, namespace, uid, resourceVersion, annotations },
    rules,
    roleRef,
    subjects,
  };
}
