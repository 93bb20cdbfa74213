// Fixes common mistakes in real manifests, where what their authors meant is plain.
import { ALONGSIDE_PREFIX, COMPONENT_PREFIX, COPIED_FROM_LABEL, OWNER_LABELS } from '../api/labels.ts';
import { clusterRoles, type Crd, secrets, services } from '../meta/builtin.ts';
import { conform, type JsonSchema } from '../meta/conform.ts';
import { isRecord, type Manifest, type ObjectMeta, pickKeys, type StringMap } from '../meta/object.ts';
import { isKind } from '../meta/resource.ts';
import { asText } from '../meta/strings.ts';

const STRING_MAP: JsonSchema = { type: 'object', additionalProperties: { type: 'string' } };
const METADATA: JsonSchema = {
  type: 'object',
  properties: { name: { type: 'string' }, labels: STRING_MAP, annotations: STRING_MAP },
};
const OWNERSHIP_LABELS = [COPIED_FROM_LABEL, ...Object.values(OWNER_LABELS)];
/** The fields of a CSV that only people read. */
const DESCRIPTION =
  /^spec\.(description|maturity|keywords|maintainers|provider|links|icon|relatedImages|\w+definitions\.(owned|required)\.\d+\.(displayName|description|resources|\w+Descriptors))(?=\.|$)/;

/**
 * Drops what only a cluster may set, which a manifest has if it was exported from one: the status, the owner metadata
 * of an install, and all metadata but the name, labels and annotations.
 */
export function withoutClusterState({ status: _status, metadata, ...body }: Manifest): Manifest {
  const fields = Object.entries(body).filter(([, value]) => value !== null);
  const { name, labels, annotations } = conform(metadata, METADATA).value as ObjectMeta;
  const isOwnerLabel = (key: string) =>
    OWNERSHIP_LABELS.includes(key) || key.startsWith(COMPONENT_PREFIX) || key.startsWith(ALONGSIDE_PREFIX);
  return {
    ...(Object.fromEntries(fields) as Manifest),
    metadata: {
      name,
      ...(isRecord(labels) && { labels: pickKeys(labels, (key) => !isOwnerLabel(key)) }),
      ...(isRecord(annotations) && {
        annotations: withTextValues(pickKeys(annotations, (key) => !key.startsWith(ALONGSIDE_PREFIX))),
      }),
    },
  };
}

/** An annotation that holds JSON, such as `alm-examples`, is itself YAML if its quotes are forgotten. */
function withTextValues(map: Record<string, unknown>): StringMap {
  return Object.fromEntries(Object.entries(map).map(([key, value]) => [key, asText(value)]));
}

/** A malformed description is no reason to refuse an operator. False if the path leads to anything else. */
export function dropDescription(csv: object, path: PropertyKey[]): boolean {
  const steps = DESCRIPTION.exec(path.join('.'))?.[0].split('.') ?? [];
  const field = steps.pop();
  const parent = steps.reduce((value, step) => Reflect.get(value, step) as object, csv);
  return field !== undefined && Reflect.deleteProperty(parent, field);
}

/** Scaffolding leaves a placeholder for an injector to fill. Since Kubernetes 1.31, it keeps a CRD from being served. */
export function withoutPlaceholderCa(crd: Crd): Crd {
  const { conversion } = crd.spec;
  const { caBundle, ...clientConfig } = conversion?.webhook?.clientConfig ?? {};
  if (!conversion || caBundle === undefined) return crd;
  if (typeof caBundle === 'string' && Buffer.from(caBundle, 'base64').includes('-----BEGIN CERTIFICATE-----'))
    return crd;
  const webhook = { ...conversion.webhook, clientConfig };
  return { ...crd, spec: { ...crd.spec, conversion: { ...conversion, webhook } } };
}

export function tidyObject(object: Manifest): Manifest {
  if (isKind(object, secrets)) return withEncodedData(object);
  if (isKind(object, services)) return withoutAddresses(object);
  return isKind(object, clusterRoles) ? withoutAggregatedRules(object) : object;
}

/** `stringData` is write-only, so server-side apply could never tell that such a key was changed. */
function withEncodedData({ stringData, ...secret }: Manifest): Manifest {
  if (!isRecord(stringData)) return secret as Manifest;
  const plain = Object.entries(withTextValues(conform(stringData, STRING_MAP).value as StringMap));
  const encoded = plain.map(([key, text]) => [key, Buffer.from(text).toString('base64')] as const);
  return {
    ...(secret as Manifest),
    data: { ...(isRecord(secret.data) && secret.data), ...Object.fromEntries(encoded) },
  };
}

/** An address from the author's cluster is out of range here, or taken by the next team's install. */
function withoutAddresses(service: Manifest): Manifest {
  if (!isRecord(service.spec) || service.spec.clusterIP === 'None') return service;
  const { clusterIP: _address, clusterIPs: _addresses, ...spec } = service.spec;
  return { ...service, spec };
}

/** The control plane fills in the rules of an aggregated role, and would fight over them. */
function withoutAggregatedRules(role: Manifest): Manifest {
  return role.aggregationRule ? { ...role, rules: undefined } : role;
}
