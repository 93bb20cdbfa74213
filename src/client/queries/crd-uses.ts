// The CRDs of the installed operators, with their versions and users.
import { MANAGED_LABEL } from '../../api/labels.ts';
import { describedApis } from '../../catalog/csv-properties.ts';
import { storedVersions } from '../../check/crd/versions.ts';
import type { KubeClient } from '../../kube/client.ts';
import { type Crd, crds } from '../../meta/builtin.ts';
import { withoutSchemas } from '../../render/bundle.ts';
import { compareText } from '../../text/prose.ts';
import type { Access } from '../access.ts';
import type { CrdUse } from '../model.ts';
import { nameOf, type Operator, operatorsIn } from '../operators.ts';
import { readSnapshot } from '../snapshot.ts';
import { ifAllowed, visibleNamespaces } from '../visible-namespaces.ts';

/** Across the whole cluster, the CRDs that outlived their operators are listed too, with no users. */
export async function crdUses(access: Access, namespaces?: string[]): Promise<CrdUse[]> {
  const snapshot = await readSnapshot(access, await visibleNamespaces(access, namespaces));
  const uses = usesAmong(operatorsIn(snapshot));
  const live = new Map((await managedCrds(access.client))?.map((crd) => [crd.metadata.name, crd]));
  for (const [name, crd] of snapshot.visible ? [] : live)
    if (!uses.has(name)) uses.set(name, { name, kind: crd.spec.names.kind, versions: [], users: [] });

  for (const use of uses.values()) {
    // A required CRD may have come from elsewhere.
    const crd =
      live.get(use.name) ?? (live.size > 0 ? await ifAllowed(access.client.get(crds, use)) : undefined);
    use.versions = (crd?.spec.versions ?? []).map(({ name, served = false, storage = false }) => ({
      name,
      served,
      storage,
      stored: crd !== undefined && storedVersions(crd).includes(name),
    }));
  }
  return [...uses.values()].sort((a, b) => compareText(a.name, b.name));
}

/** By the name of the CRD, and without its versions. */
export function usesAmong(operators: Operator[]): Map<string, CrdUse> {
  const uses = new Map<string, CrdUse>();
  for (const operator of operators) {
    for (const [relation, role] of [
      ['owned', 'Owns'],
      ['required', 'Requires'],
    ] as const) {
      const apis = operator.csv ? describedApis(operator.csv, relation) : [];
      for (const [name, kind] of new Map(apis.map((api) => [api.crd, api.kind]))) {
        if (!name) continue;
        const use = uses.get(name) ?? { name, kind, versions: [], users: [] };
        const versions = [...new Set(apis.filter(({ crd }) => crd === name).map(({ version }) => version))];
        use.users.push({ ...nameOf(operator), role, versions });
        uses.set(name, use);
      }
    }
  }
  return uses;
}

/** Without their schemas, which are nearly all of their size. `undefined` if the user may not list them. */
export function managedCrds(client: KubeClient): Promise<Crd[] | undefined> {
  const read = async () => {
    const outlines: Crd[] = [];
    for await (const { items } of client.pages(crds, { labelSelector: `${MANAGED_LABEL}=true`, limit: 20 }))
      outlines.push(...items.map(withoutSchemas));
    return outlines;
  };
  return ifAllowed(read());
}
