// How a CRD's successor differs from it, as data and in words.
import { type Crd, servedVersions } from '../../meta/builtin.ts';
import { asText } from '../../meta/strings.ts';
import { compareSchemas, type FieldChange } from './schema-changes.ts';
import { listIn } from './schema.ts';
import { convertsByWebhook, schemaOf, storageVersion, versionNames } from './versions.ts';

const VERSION_EVENTS = {
  VersionAdded: 'is added',
  VersionDropped: 'is dropped',
  VersionServed: 'is now served',
  VersionUnserved: 'is no longer served',
};

const SETTINGS = {
  ScopeChanged: { name: 'scope', of: (crd: Crd) => asText(crd.spec.scope) },
  KindChanged: { name: 'kind', of: (crd: Crd) => crd.spec.names.kind },
  NamesChanged: { name: 'set of names', of: namesOf },
  StorageChanged: { name: 'storage version', of: storageVersion },
  ConversionChanged: { name: 'conversion', of: (crd: Crd) => (convertsByWebhook(crd) ? 'Webhook' : 'None') },
};

export type CrdChange =
  | { type: keyof typeof SETTINGS; from: string; to: string }
  | { type: keyof typeof VERSION_EVENTS; version: string }
  | (FieldChange & { version: string });

/** In a stable order: settings, versions, and then the fields of each version that both have. */
export function compareCrds(live: Crd, successor: Crd): CrdChange[] {
  const settings = (Object.keys(SETTINGS) as (keyof typeof SETTINGS)[])
    .map((type) => ({ type, from: SETTINGS[type].of(live), to: SETTINGS[type].of(successor) }))
    .filter(({ from, to }) => from !== to);

  const [before, after] = [versionNames(live), versionNames(successor)];
  const versions = [...new Set([...before, ...after])].sort().flatMap((version): CrdChange[] => {
    if (!before.includes(version)) return [{ type: 'VersionAdded', version }];
    if (!after.includes(version)) return [{ type: 'VersionDropped', version }];
    const isServed = servedVersions(successor).includes(version);
    if (isServed === servedVersions(live).includes(version)) return [];
    return [{ type: isServed ? 'VersionServed' : 'VersionUnserved', version }];
  });

  const fields = before
    .filter((version) => after.includes(version))
    .sort()
    .flatMap((version) =>
      compareSchemas(schemaOf(live, version), schemaOf(successor, version)).map((found) => ({
        ...found,
        version,
      })),
    );
  return [...settings, ...versions, ...fields];
}

/** A short phrase, with no full stop. */
export function describeChange(change: CrdChange): string {
  if ('field' in change) return `${change.version}: ${change.field} ${change.detail}`;
  if ('version' in change) return `version ${change.version} ${VERSION_EVENTS[change.type]}`;
  return `the ${SETTINGS[change.type].name} changes from ${change.from} to ${change.to}`;
}

/** What `kubectl get` accepts, with the API server's default for the singular. */
function namesOf({ spec }: Crd): string {
  const names: Crd['spec']['names'] & { singular?: string; shortNames?: unknown } = spec.names;
  const all = [names.plural, names.singular || names.kind.toLowerCase(), ...listIn(names.shortNames)];
  return `(${[...new Set(all.map(asText))].sort().join(', ')})`;
}
