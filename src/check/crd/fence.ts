// A write fence is validation that Steward adds to a live CRD while it checks the stored objects for the last time.
// It makes the API server refuse the values that the next schema would prune or reject. It prunes nothing itself,
// and Kubernetes lets a value through that a write does not change. Replacing the schemas lifts it in the same write.
import { type Crd, servedVersions } from '../../meta/builtin.ts';
import { ENVELOPE } from '../../meta/conform.ts';
import { sameJson } from '../../meta/hash.ts';
import { isRecord } from '../../meta/object.ts';
import type { ConversionPath, Stage } from './conversion-paths.ts';
import { isInStatus } from './exemptions.ts';
import { withDefaults } from './prune.ts';
import { compareSchemas, type FieldChange, tightening } from './schema-changes.ts';
import {
  fieldsIn,
  JUNCTORS,
  KEEPS_UNKNOWN,
  listIn,
  type Path,
  RULES,
  type Schema,
  type SchemaSource,
} from './schema.ts';
import { convertsByWebhook, withSchemas } from './versions.ts';

/** On a CRD for as long as its schemas may contain a fence. */
export const FENCE_LABEL = 'operator-steward.io/write-fence';
/** Later releases find a fence by this prefix, so it must not change. */
const MARK = `${FENCE_LABEL}:`;
const MESSAGE = `${MARK} Steward is updating this CRD, and refuses this change until it has finished. Try again shortly.`;

/**
 * From the fence that refuses least to the one that any CRD can take. The API server rejects a rule that names a field
 * which the live schema lacks, and a constraint that a default breaks.
 */
export const PRECISIONS = ['values', 'fields', 'objects'] as const;
type Precision = (typeof PRECISIONS)[number];

/** What one place accepts under the fence. With neither `constraints` nor `rules`, that is only `values`. */
interface Restriction {
  path: Path;
  values?: unknown[];
  constraints?: Record<string, unknown>;
  rules?: string[];
  /** The versions through which the next CRD will accept such a write too, and which therefore need no fence. */
  exempt?: string[];
}

const EVERYTHING: Restriction = { path: [] };

/** The live CRD with a fence. Nothing if no write could make an object come to harm on these conversion paths. */
export function withFence(live: Crd, conversions: ConversionPath[], precision: Precision): Crd | undefined {
  const found = conversions.map(({ from, origin, stages, convertedTo }) => ({
    from,
    // Any field may be one that a webhook drops.
    restrictions: convertedTo
      ? [EVERYTHING]
      : stages.flatMap((stage) =>
          compareSchemas(origin, stage.schema).flatMap((change) => restrictionsFor(change, origin, stage)),
        ),
  }));
  const restrictionsIn = (version: string) =>
    found.flatMap(({ from, restrictions }) =>
      restrictions
        .filter(({ exempt }) => !exempt?.includes(version))
        .map((restriction) => {
          // Only the webhook knows which field of one version becomes which field of another.
          if (precision === 'objects' || (convertsByWebhook(live) && version !== from)) return EVERYTHING;
          return precision === 'fields'
            ? { path: restriction.path, values: restriction.values }
            : restriction;
        }),
    );

  const fenced = withSchemas(live, (source, version) => {
    const restrictions = servedVersions(live).includes(version) ? restrictionsIn(version) : [];
    if (restrictions.length === 0) return source;
    const root = source ?? { type: 'object', [KEEPS_UNKNOWN]: true };
    for (const restriction of restrictions) restrict(root, restriction);
    return root;
  });
  return sameJson(fenced.spec, live.spec) ? undefined : fenced;
}

export function withoutFence(crd: Crd): Crd {
  if (crd.metadata.labels?.[FENCE_LABEL] === undefined) return crd;
  return withSchemas(crd, (source) => {
    if (source) clear(source);
    return source;
  });
}

function restrictionsFor(change: FieldChange, origin: Schema, stage: Stage): Restriction[] {
  const { schema, validates, alternatives } = stage;
  // This leaves out what `exemptions.ts` finds harmless.
  const ofValidation = (restrictions: Restriction[]) =>
    restrictions.filter(({ path }) => !isInStatus(path)).map((one) => ({ ...one, exempt: alternatives }));
  const { type, path, risky } = change;
  if (!risky) return [];
  const [before, after] = [placeIn(origin, path), placeIn(schema, path)];
  // The API server keeps these fields whether or not the schema lists them.
  const isEnvelope = ENVELOPE.includes(String(path.at(-1))) && placeIn(schema, path.slice(0, -1))?.isResource;
  if (isEnvelope && (!after || (!before && after.type === 'object' && after.fields.size === 0))) return [];

  if (!after) {
    const unset = withDefaults(undefined, before);
    return [{ path, values: unset === undefined ? [] : [before?.default, unset] }];
  }
  const hasNewDefault = validates && after.default !== undefined && !sameJson(before?.default, after.default);
  const above = hasNewDefault ? ofValidation(placesThatDependOn(path, schema)) : [];
  if (type === 'DefaultChanged') return above;
  if (type !== 'ConstraintTightened' || !before || !hasSameShape(before, after)) return [{ path }, ...above];
  return validates ? ofValidation(newValidation(path, before, after)) : [];
}

/** Whether the two differ in nothing but what `constraints` and `rules` can express. */
function hasSameShape(before: Schema, after: Schema): boolean {
  return (
    (after.keepsUnknown || !before.keepsUnknown) &&
    (after.nullable || !before.nullable) &&
    (after.isNeverPruned || !before.isNeverPruned) &&
    before.isResource === after.isResource &&
    (!after.uniqueBy || sameJson(before.uniqueBy, after.uniqueBy))
  );
}

function newValidation(path: Path, before: Schema, after: Schema): Restriction[] {
  const required = listIn(after.constraints.required).filter(
    (name) => after.fields.get(String(name))?.default === undefined,
  );
  const wanted = Object.entries({ ...after.constraints, required });
  const tighter = wanted.filter(([keyword, value]) =>
    tightening(keyword, before.constraints[keyword], value),
  );
  // A bound and its `exclusive` keyword have their meaning only together.
  const bounds = wanted.filter(([keyword]) => /^(exclusiveM|m)(in|ax)imum$/.test(keyword));
  // A rule that names `oldSelf` validates a change, and so cannot make a stored object invalid.
  const rules = after.rules
    .map(({ rule }) => rule)
    .filter((rule) => !/\boldSelf\b/.test(rule) && !before.rules.some((old) => old.rule === rule));
  return [
    ...(tighter.length > 0 ? [{ path, constraints: Object.fromEntries([...bounds, ...tighter]) }] : []),
    ...(rules.length > 0 ? [{ path, rules }] : []),
  ];
}

/** A new default can make an object invalid only through a constraint above the field. */
function placesThatDependOn(path: Path, root: Schema): Restriction[] {
  // CEL escapes the other characters of a name.
  const word = /[a-z\d]+/i.exec(String(path.at(-1)))?.[0] ?? '';
  return path
    .map((_, depth) => ({ path: path.slice(0, depth) }))
    .filter((above) => {
      const { constraints = {}, rules = [], uniqueBy } = placeIn(root, above.path) ?? {};
      const texts = [rules.map(({ rule }) => rule), uniqueBy, JUNCTORS.map((key) => constraints[key])];
      return 'maxProperties' in constraints || 'enum' in constraints || JSON.stringify(texts).includes(word);
    });
}

function placeIn(root: Schema, path: Path): Schema | undefined {
  return path.reduce<Schema | undefined>(
    (place, step) => (typeof step === 'string' ? place?.fields.get(step) : (place?.items ?? place?.values)),
    root,
  );
}

function restrict(root: SchemaSource, restriction: Restriction): void {
  let node = root;
  let isOpen = root[KEEPS_UNKNOWN] === true;
  for (const step of restriction.path) {
    const child =
      typeof step === 'string' ? fieldsIn(node).get(step) : (node.items ?? node.additionalProperties);
    if (!isRecord(child)) {
      // A version that prunes the field anyway needs no fence for it.
      const isMetadata = restriction.path[0] === 'metadata';
      const isMap = typeof step === 'number' && fieldsIn(node).size > 0;
      if (isMetadata) addTo(root, EVERYTHING, true);
      else if (isOpen || isMap || node.additionalProperties) addTo(node, EVERYTHING, node === root);
      return;
    }
    // A list that keeps unknown fields passes that on to its items.
    isOpen = child[KEEPS_UNKNOWN] === true || (isOpen && child === node.items);
    node = child;
  }
  addTo(node, restriction, node === root);
}

function addTo(node: SchemaSource, { values = [], constraints, rules }: Restriction, isRoot: boolean): void {
  const append = (keyword: string, entry: object) => {
    const entries = listIn(node[keyword]);
    if (!entries.some((known) => sameJson(known, entry))) node[keyword] = [...entries, entry];
  };
  const allowed = { enum: [MESSAGE, ...values] };
  // The root may have no `allOf` if there is a status subresource. Only `enum` is checked for a null.
  if (rules || isRoot) for (const rule of rules ?? ['false']) append(RULES, { rule, message: MESSAGE });
  else if (constraints) append('allOf', { anyOf: [constraints, allowed] });
  else if (node.nullable === true && listIn(node.enum).length === 0) node.enum = allowed.enum;
  else append('allOf', allowed);
  if (constraints?.enum && node.nullable === true) addTo(node, EVERYTHING, isRoot);
}

function clear(node: SchemaSource): void {
  for (const keyword of ['allOf', RULES]) {
    if (!listIn(node[keyword]).some(isFence)) continue;
    const others = listIn(node[keyword]).filter((entry) => !isFence(entry));
    if (others.length > 0) node[keyword] = others;
    else delete node[keyword];
  }
  if (isFence(node.enum)) delete node.enum;
  for (const child of [...fieldsIn(node).values(), node.items, node.additionalProperties])
    if (isRecord(child)) clear(child);
}

function isFence(entry: unknown): boolean {
  return JSON.stringify(entry ?? null).includes(`"${MARK}`);
}
