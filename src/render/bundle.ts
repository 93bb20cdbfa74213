// Turns a bundle's manifests, as untidy as their authors left them, into objects that can be applied.
import { openApiSchemaOf } from '../api/crd.ts';
import { type Csv, csvs } from '../api/csv.ts';
import { Refusal } from '../api/refusal.ts';
import { type Crd, crds, RBAC_GROUP, secrets } from '../meta/builtin.ts';
import { conform, type JsonSchema } from '../meta/conform.ts';
import { isRecord, type Manifest, type ObjectMeta, type StringMap } from '../meta/object.ts';
import { groupKindOf, isKind, splitApiVersion, typeOf } from '../meta/resource.ts';
import { compareText, listOf } from '../text/prose.ts';
import { SHIPPABLE_KINDS } from './shippable.ts';

export interface OperatorBundle {
  csv: Csv;
  crds: Crd[];
  others: Manifest[];
}

const STRING_MAP: JsonSchema = { type: 'object', additionalProperties: { type: 'string' } };
const METADATA: JsonSchema = {
  type: 'object',
  properties: { name: { type: 'string' }, labels: STRING_MAP, annotations: STRING_MAP },
};
const DNS_SUBDOMAIN = /^(?=.{1,253}$)[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/;

let csvSpecSchema: JsonSchema | undefined;

export function readBundle(manifests: Manifest[]): OperatorBundle {
  const csv = manifests.find(({ kind }) => kind === csvs.kind);
  if (!csv) throw unusable('The bundle has no ClusterServiceVersion');
  const rest = manifests.filter((manifest) => manifest !== csv).map(tidy);
  return {
    csv: readCsv(csv),
    crds: distinct(rest.filter(({ kind }) => kind === crds.kind).map(readCrd)),
    others: distinct(rest.filter(({ kind }) => kind !== crds.kind).map(readOther)),
  };
}

/** The bundle without what makes it large. It renders the same, but for the schemas of its CRDs. */
export function outlineOf({ csv, crds: definitions, others }: OperatorBundle): OperatorBundle {
  const { strategy, spec } = csv.spec.install;
  const install = { strategy, spec: spec && { ...spec, deployments: [] } };
  return {
    csv: { ...csv, metadata: { ...csv.metadata, annotations: {} }, spec: { displayName: '', install } },
    crds: definitions.map(withoutSchemas),
    others,
  };
}

export function withoutSchemas(crd: Crd): Crd {
  const versions = crd.spec.versions.map(({ name, served, storage }) => ({ name, served, storage }));
  return { ...crd, spec: { ...crd.spec, versions } };
}

function unusable(cause: string): Refusal {
  return new Refusal(
    'InvalidInstallStrategy',
    `${cause}. Choose another version, or ask its authors to mend it.`,
  );
}

/** Drops what only a cluster may set: the status, and all metadata but the name, labels and annotations. */
function tidy({ status: _status, metadata, ...body }: Manifest): Manifest {
  const fields = Object.entries(body).filter(([, value]) => value !== null);
  return {
    ...(Object.fromEntries(fields) as Manifest),
    metadata: conform(metadata, METADATA).value as ObjectMeta,
  };
}

function readCsv(manifest: Manifest): Csv {
  csvSpecSchema ??= openApiSchemaOf(csvs).properties?.spec ?? {};
  const { metadata } = tidy(manifest);
  const spec = conform(manifest.spec ?? {}, csvSpecSchema, { fillRequired: true }).value as Csv['spec'];
  const issue = csvs.schema.safeParse({ spec }).error?.issues[0];
  if (issue)
    throw unusable(`The ClusterServiceVersion is invalid at ${issue.path.join('.')}: ${issue.message}`);
  if (!DNS_SUBDOMAIN.test(metadata.name)) {
    throw unusable(`The ClusterServiceVersion's name, "${metadata.name}", is not a valid Kubernetes name`);
  }
  return { ...typeOf(csvs), metadata: { ...metadata, namespace: '' }, spec };
}

function readCrd(manifest: Manifest): Crd {
  const { apiVersion, metadata, spec } = manifest;
  if (apiVersion !== '' && apiVersion !== crds.apiVersion) {
    throw unusable(
      `CRD ${metadata.name} is written for ${apiVersion}, which Kubernetes has not served since 1.22`,
    );
  }
  const isComplete = isRecord(spec) && isRecord(spec.names) && Array.isArray(spec.versions);
  if (!isComplete || !(spec.versions as unknown[]).every(isRecord)) {
    throw unusable(`CRD ${metadata.name} lacks spec.names or spec.versions`);
  }
  return { ...manifest, ...typeOf(crds) } as Crd;
}

function readOther(manifest: Manifest): Manifest {
  const shippable = SHIPPABLE_KINDS.get(manifest.kind);
  if (!shippable) {
    const allowed = listOf([...SHIPPABLE_KINDS.keys()].sort(), { limit: Infinity });
    throw unusable(
      `The bundle ships ${manifest.kind} ${manifest.metadata.name}, but may only ship CRDs, ${allowed}`,
    );
  }
  // Every version of RBAC has one shape, and OLM has always read the older ones as v1.
  const isRbac = splitApiVersion(manifest.apiVersion).group === RBAC_GROUP;
  const object = {
    ...manifest,
    apiVersion: isRbac || !manifest.apiVersion ? shippable.apiVersion : manifest.apiVersion,
  };
  if (isKind(object, secrets)) return withEncodedData(object);
  // The control plane fills in the rules of an aggregated role, and would fight over them.
  return isRbac && manifest.aggregationRule ? { ...object, rules: undefined } : object;
}

/** `stringData` is write-only, so server-side apply could never tell that such a key was changed. */
function withEncodedData({ stringData, ...secret }: Manifest): Manifest {
  if (!isRecord(stringData)) return secret as Manifest;
  const plain = Object.entries(conform(stringData, STRING_MAP).value as StringMap);
  const encoded = plain.map(([key, text]) => [key, Buffer.from(text).toString('base64')] as const);
  return {
    ...(secret as Manifest),
    data: { ...(isRecord(secret.data) && secret.data), ...Object.fromEntries(encoded) },
  };
}

/** Sorted, and with the last of an object that is shipped twice, which is the one that OLM leaves. */
function distinct<T extends Manifest>(objects: T[]): T[] {
  const byName = new Map(objects.map((object) => [`${groupKindOf(object)} ${object.metadata.name}`, object]));
  return [...byName].sort(([a], [b]) => compareText(a, b)).map(([, object]) => object);
}
