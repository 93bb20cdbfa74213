// What a CRD says about its versions.
import { type Crd, servedVersions } from '../../meta/builtin.ts';
import { jsonCopy } from '../../meta/json.ts';
import { isRecord } from '../../meta/object.ts';
import { compareText } from '../../text/prose.ts';
import { readSchema, type Schema, type SchemaSource } from './schema.ts';

interface VersionDetails {
  name: string;
  schema?: { openAPIV3Schema?: unknown };
  subresources?: { status?: object };
}

export function versionNames(crd: Crd): string[] {
  return crd.spec.versions.map(({ name }) => name);
}

export function storageVersion(crd: Crd): string {
  return crd.spec.versions.find(({ storage }) => storage)?.name ?? '';
}

/** The versions that an object may be stored in. The API server does not tell which one it is. */
export function storedVersions(crd: Crd): string[] {
  return [...new Set([...(crd.status?.storedVersions ?? []), storageVersion(crd)])];
}

/** The served version that kubectl uses: stable before beta before alpha, then the highest, and then any other by name. */
export function preferredVersion(crd: Crd): string | undefined {
  const rank = (name: string) => {
    const [, major, stage, minor = 0] = /^v(\d+)(?:(alpha|beta)(\d+))?$/.exec(name) ?? [];
    return major ? [{ alpha: 1, beta: 2 }[stage ?? ''] ?? 3, Number(major), Number(minor)] : [0, 0, 0];
  };
  const order = (a: string, b: string) =>
    rank(b)
      .map((part, at) => part - (rank(a)[at] ?? 0))
      .find(Boolean) ?? compareText(a, b);
  return servedVersions(crd).sort(order)[0];
}

/** Without a webhook, converting an object changes its `apiVersion` and prunes it. */
export function convertsByWebhook(crd: Crd): boolean {
  return crd.spec.conversion?.strategy === 'Webhook';
}

export function hasStatusSubresource(crd: Crd, version: string): boolean {
  return Boolean(detailsOf(crd, version)?.subresources?.status);
}

/** A copy of the CRD in which the version has the status subresource, or lacks it. */
export function withStatusSubresource(crd: Crd, name: string, isOn: boolean): Crd {
  if (hasStatusSubresource(crd, name) === isOn) return crd;
  const subresources = { ...detailsOf(crd, name)?.subresources, status: isOn ? {} : undefined };
  const versions = crd.spec.versions.map((version) =>
    version.name === name ? { ...version, subresources } : version,
  );
  return { ...crd, spec: { ...crd.spec, versions } };
}

export function schemaOf(crd: Crd, version: string): Schema {
  const isNeverPruned = 'preserveUnknownFields' in crd.spec && crd.spec.preserveUnknownFields === true;
  return { ...readSchema(detailsOf(crd, version)?.schema?.openAPIV3Schema), isResource: true, isNeverPruned };
}

/** The version's schema as the CRD spells it. */
export function sourceOf(crd: Crd, version: string): SchemaSource | undefined {
  const source = detailsOf(crd, version)?.schema?.openAPIV3Schema;
  return isRecord(source) ? source : undefined;
}

/** A copy of the CRD whose schemas `edit` may change in place, or replace. */
export function withSchemas(
  crd: Crd,
  edit: (source: SchemaSource | undefined, version: string) => SchemaSource | undefined,
): Crd {
  const versions = crd.spec.versions.map((version) => {
    const source = sourceOf(crd, version.name);
    const openAPIV3Schema = edit(source && jsonCopy(source), version.name);
    return openAPIV3Schema ? { ...version, schema: { openAPIV3Schema } } : version;
  });
  return { ...crd, spec: { ...crd.spec, versions } };
}

function detailsOf(crd: Crd, version: string): VersionDetails | undefined {
  return crd.spec.versions.find(({ name }) => name === version) as VersionDetails | undefined;
}

export function hasSameVersions(a: Crd, b: Crd): boolean {
  return versionNames(a).sort().join() === versionNames(b).sort().join();
}
