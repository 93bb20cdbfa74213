// Finds custom resources whose finalizers no operator will run. Such an object can never finish being deleted.
import type { Csv } from '../../api/csv.ts';
import { describedApis } from '../../catalog/csv-properties.ts';
import { acceptedTargets } from '../../check/overlap.ts';
import { covers } from '../../check/scope.ts';
import type { KubeClient } from '../../kube/client.ts';
import { ORPHAN_FINALIZER } from '../../kube/finalizers.ts';
import { keyOf, type KubeObject } from '../../meta/object.ts';
import { crdNameOf, groupKindOf, type Resource, splitApiVersion } from '../../meta/resource.ts';
import type { ClusterState } from '../../state/cluster-state.ts';
import { keepsRunning } from '../../state/lineage.ts';
import { isPermanentError, storedPages } from '../../state/stored-objects.ts';
import { countOf, listOf } from '../../text/prose.ts';
import { kubectlObject, shellWord } from '../../text/shell.ts';

const OBJECTS_NAMED = 20;
/** The garbage collector runs these. */
const KUBERNETES_FINALIZERS = [ORPHAN_FINALIZER, 'foregroundDeletion'];

export interface Stranded {
  count: number;
  /** The first few objects. `command` removes the finalizers from one. */
  objects: { kind: string; name: string; namespace?: string; finalizers: string[]; command: string }[];
  namespaces: string[];
  /** The kinds whose objects could not be listed, for lack of permission or of a conversion webhook. */
  unreadable: string[];
}

export interface Search {
  resources: Resource<KubeObject>[];
  /** Where to look for namespaced objects. `['']` stands for all namespaces. */
  targets: readonly string[];
  /** The operators that stay. */
  operators: Csv[];
}

/** The CSVs that keep running once `leaving` are gone, including any that is deleted only to be reinstalled. */
export function remainingOperators(records: ClusterState, leaving: Csv[] = []): Csv[] {
  const keys = leaving.map(({ metadata }) => keyOf(metadata));
  return records.csvs
    .list()
    .filter((csv) => keepsRunning(csv, records) && !keys.includes(keyOf(csv.metadata)));
}

/** An operator that serves the object is taken to run all finalizers if it owns the kind, and otherwise those in its API groups. */
export function strandedFinalizersOf(object: KubeObject, operators: Csv[]): string[] {
  const { namespace, finalizers = [] } = object.metadata;
  const foreign = finalizers.filter((finalizer) => !KUBERNETES_FINALIZERS.includes(finalizer));
  if (foreign.length === 0) return [];
  const apis = operators
    .filter((csv) => !namespace || covers(acceptedTargets(csv) ?? [], [namespace]))
    .flatMap((csv) => describedApis(csv, 'owned'));
  if (apis.some(({ kind, group }) => `${kind}.${group}` === groupKindOf(object))) return [];
  // Several operators may share the object's own group, so that group does not tell whose finalizer it is.
  const groups = apis
    .map(({ group }) => group)
    .filter((group) => group !== splitApiVersion(object.apiVersion).group);
  return foreign.filter(
    (finalizer) => !groups.some((group) => `.${finalizer.split('/')[0]}`.endsWith(`.${group}`)),
  );
}

export async function findStranded(
  client: KubeClient,
  { resources, targets, operators }: Search,
): Promise<Stranded> {
  const found: Stranded = { count: 0, objects: [], namespaces: [], unreadable: [] };
  const namespaces = new Set<string>();
  for (const resource of resources) {
    for (const target of resource.namespaced ? targets : ['']) {
      try {
        for await (const page of storedPages(client, resource, {
          namespace: target || undefined,
          metadataOnly: true,
        })) {
          for (const object of page) {
            const finalizers = strandedFinalizersOf(object, operators);
            if (finalizers.length === 0) continue;
            const { name, namespace } = object.metadata;
            if (namespace) namespaces.add(namespace);
            if (++found.count > OBJECTS_NAMED) continue;
            const command = removalCommand(resource, object, finalizers);
            found.objects.push({ kind: resource.kind, name, namespace, finalizers, command });
          }
        }
      } catch (error) {
        if (!isPermanentError(error)) throw error;
        if (!found.unreadable.includes(resource.kind)) found.unreadable.push(resource.kind);
      }
    }
  }
  return { ...found, namespaces: [...namespaces].sort() };
}

function removalCommand(
  resource: Resource<KubeObject>,
  { metadata }: KubeObject,
  stranded: string[],
): string {
  const finalizers = metadata.finalizers?.filter((finalizer) => !stranded.includes(finalizer));
  const object = kubectlObject(crdNameOf(resource), metadata.name);
  const patch = shellWord(JSON.stringify({ metadata: { finalizers } }));
  return `kubectl ${metadata.namespace ? `-n ${metadata.namespace} ` : ''}patch ${object} --type merge -p ${patch}`;
}

export function describeStranded({ count, objects, namespaces }: Stranded): string {
  const shown = objects.slice(0, 3);
  const names = shown.map(
    (object) => `${object.kind} ${keyOf(object)} (${listOf(object.finalizers, { limit: 2 })})`,
  );
  const more = count > shown.length ? [`${count - shown.length} more`] : [];
  const blocked =
    namespaces.length > 0
      ? `the deletion of ${namespaces.length > 1 ? 'namespaces' : 'namespace'} ${listOf(namespaces, { limit: 3 })}`
      : 'the deletion of the objects and of their CRD';
  return `No operator will run the finalizers of ${countOf(count, 'custom resource')}, which will block ${blocked}: ${listOf([...names, ...more])}.`;
}

/** For an operator that is being uninstalled. */
export function strandedWarning(stranded: Stranded): string | undefined {
  const [first] = stranded.objects;
  return (
    first &&
    `${describeStranded(stranded)} Delete such objects while their operator is installed, or skip its cleanup by removing the finalizers, as in: ${first.command}`
  );
}
