import { isRecord } from '../meta/object.ts';
import type { Api, Property } from './model.ts';

/** The APIs of the well-formed `olm.gvk` properties. */
export function providedApis(properties: readonly Property[]): Api[] {
  return properties.flatMap(({ type, value }) => {
    if (type !== 'olm.gvk' || !isRecord(value)) return [];
    const { group = '', version, kind } = value;
    const wellFormed = typeof group === 'string' && typeof version === 'string' && typeof kind === 'string';
    return wellFormed ? [{ group, version, kind }] : [];
  });
}

/** What the first `olm.package` property says, if it is well-formed. */
export function packageOf(properties: readonly Property[]): { name: string; version: string } | undefined {
  const value = properties.find(({ type }) => type === 'olm.package')?.value;
  if (!isRecord(value)) return undefined;
  const { packageName: name, version } = value;
  return typeof name === 'string' && typeof version === 'string' ? { name, version } : undefined;
}

/** `Kind.version.group`, as kubectl takes it. */
export function formatApi({ group, version, kind }: Api): string {
  return group ? `${kind}.${version}.${group}` : `${kind}.${version}`;
}

export function propertiesOfApis(type: string, apis: Api[]): Property[] {
  return apis.map(({ group, kind, version }) => ({ type, value: { group, kind, version } }));
}
