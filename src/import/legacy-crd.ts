// A v1beta1 CRD as v1, so that it accepts and keeps the same objects.
import { isRecord, type Manifest } from '../meta/object.ts';
import { asText, recordAt, recordsAt, valueAt } from '../meta/strings.ts';

type Schema = Record<string, unknown>;

const KEEPS_UNKNOWN = 'x-kubernetes-preserve-unknown-fields';

const APPROVAL = 'api-approved.kubernetes.io';
/** Keywords that v1beta1 allowed, and that either had no effect or have no equivalent in v1. */
const UNSUPPORTED_KEYWORDS =
  /^(\$ref|\$schema|id|definitions|dependencies|patternProperties|additionalItems|uniqueItems)$/;

export function modernCrd(crd: Manifest): void {
  const { version, validation, subresources, additionalPrinterColumns, preserveUnknownFields, ...spec } =
    recordAt(crd, 'spec');
  const listed = recordsAt(spec, 'versions');
  const versions = (listed.length > 0 ? listed : [{ name: version, served: true, storage: true }]).map(
    (own: Schema) => {
      const schema = { ...recordAt(own.schema ?? validation, 'openAPIV3Schema'), type: 'object' };
      const columns = recordsAt(own.additionalPrinterColumns ?? additionalPrinterColumns);
      return {
        ...own,
        schema: {
          openAPIV3Schema: preserveUnknownFields === false ? schema : withPlainMetadata(structural(schema)),
        },
        subresources: own.subresources ?? subresources,
        additionalPrinterColumns:
          columns.length > 0
            ? columns.map(({ JSONPath, ...column }) => ({ jsonPath: JSONPath, ...column }))
            : undefined,
      };
    },
  );
  crd.spec = { scope: 'Namespaced', ...spec, versions, conversion: modernConversion(spec.conversion) };
  // Only v1 demands this of a group in Kubernetes' own domains.
  if (/(^|\.)(k8s|kubernetes)\.io$/.test(asText(spec.group)))
    crd.metadata.annotations = {
      [APPROVAL]: 'unapproved, rewritten from v1beta1',
      ...crd.metadata.annotations,
    };
}

function modernConversion(conversion: unknown): unknown {
  const clientConfig = valueAt(conversion, 'webhookClientConfig');
  if (!clientConfig) return conversion;
  const conversionReviewVersions = valueAt(conversion, 'conversionReviewVersions') ?? ['v1beta1'];
  return { strategy: 'Webhook', webhook: { clientConfig, conversionReviewVersions } };
}

/** v1beta1 pruned nothing and did not require types. v1 needs both to be explicit at every level. */
function structural(given: Schema): Schema {
  const { properties, items, additionalProperties: rest, ...written } = given;
  const schema = Object.fromEntries(
    Object.entries(written).filter(
      ([key, value]) => !UNSUPPORTED_KEYWORDS.test(key) && !isLooseJunctor(key, value, given),
    ),
  );
  if (!hasSureKeys(given)) for (const key of ['type', 'map-keys']) delete schema[`x-kubernetes-list-${key}`];

  const type = schema.type ?? (properties ? 'object' : items ? 'array' : undefined);
  if (type === 'array') return { ...schema, type, items: structural(isRecord(items) ? items : {}) };
  if (type !== 'object')
    return type || schema['x-kubernetes-int-or-string'] ? schema : { ...schema, [KEEPS_UNKNOWN]: true };
  if (isRecord(rest) && !properties) return { ...schema, type, additionalProperties: structural(rest) };
  const fields = Object.keys(recordAt(properties)).map((name) => [
    name,
    structural(recordAt(properties, name)),
  ]);
  return {
    ...schema,
    type,
    properties: fields.length > 0 ? Object.fromEntries(fields) : undefined,
    [KEEPS_UNKNOWN]: true,
  };
}

/** Inside anyOf, oneOf, allOf and not, v1 allows only further constraints on fields that the schema itself declares. */
function isLooseJunctor(key: string, value: unknown, schema: Schema): boolean {
  const isLoose = (option: Schema) =>
    /"(type|description|default|nullable|additionalProperties)":/.test(JSON.stringify(option)) ||
    Object.keys(recordAt(option, 'properties')).some((name) => !valueAt(schema, 'properties', name));
  return /^(anyOf|oneOf|allOf|not)$/.test(key) && [value].flat().filter(isRecord).some(isLoose);
}

/** Each key of a keyed list must be required or have a default. Generators long left a port's protocol with neither. */
function hasSureKeys({ items, 'x-kubernetes-list-map-keys': keys = [] }: Schema): boolean {
  const required = [valueAt(items, 'required')].flat();
  return [keys]
    .flat()
    .every(
      (key) => required.includes(key) || valueAt(items, 'properties', asText(key), 'default') !== undefined,
    );
}

/** v1 lets a schema say nothing of an object's own metadata. */
function withPlainMetadata(root: Schema): Schema {
  const properties = recordAt(root, 'properties');
  return properties.metadata
    ? { ...root, properties: { ...properties, metadata: { type: 'object' } } }
    : root;
}
