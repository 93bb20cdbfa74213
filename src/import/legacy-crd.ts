// A v1beta1 CRD as v1, so that it accepts and keeps the same objects.
import { isRecord, type Manifest } from '../meta/object.ts';
import { recordAt, recordsAt, valueAt } from '../meta/strings.ts';

type Schema = Record<string, unknown>;

const KEEPS_UNKNOWN = 'x-kubernetes-preserve-unknown-fields';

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
}

function modernConversion(conversion: unknown): unknown {
  const clientConfig = valueAt(conversion, 'webhookClientConfig');
  if (!clientConfig) return conversion;
  const conversionReviewVersions = valueAt(conversion, 'conversionReviewVersions') ?? ['v1beta1'];
  return { strategy: 'Webhook', webhook: { clientConfig, conversionReviewVersions } };
}

/** v1beta1 pruned nothing and let types go unsaid. v1 wants both said at every level. */
function structural(given: Schema): Schema {
  const { properties, items, additionalProperties: rest, ...schema } = given;
  const alternatives = ['anyOf', 'oneOf'].filter((key) =>
    recordsAt(schema, key).some((option) => 'type' in option),
  );
  for (const key of alternatives) delete schema[key];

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

/** v1 lets a schema say nothing of an object's own metadata. */
function withPlainMetadata(root: Schema): Schema {
  const properties = recordAt(root, 'properties');
  return properties.metadata
    ? { ...root, properties: { ...properties, metadata: { type: 'object' } } }
    : root;
}
