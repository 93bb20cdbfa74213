// Joins the schemas of two releases of a CRD, so that the operators of both can store their fields.
// The result has the base's versions and settings, and keeps every field that the base keeps.
import { type Crd, servedVersions } from '../../meta/builtin.ts';
import { canonicalJson, sameJson } from '../../meta/hash.ts';
import { isRecord } from '../../meta/object.ts';
import { tightening } from './schema-changes.ts';
import {
  constraintsOf,
  EACH,
  fieldsIn,
  KEEPS_UNKNOWN,
  listIn,
  type Path,
  readUniqueness,
  RULES,
  type SchemaSource,
  showPath,
  typeIn,
} from './schema.ts';
import {
  convertsByWebhook,
  hasStatusSubresource,
  schemaOf,
  sourceOf,
  storageVersion,
  withSchemas,
  withStatusSubresource,
} from './versions.ts';

export interface Widened {
  crd: Crd;
  /** Describes what the other release still cannot store. */
  conflicts: string[];
}

/**
 * `fields` adds the other's fields and leaves the base's validation as it is. `validation` also accepts the values
 * that the other accepts, and takes its defaults. `storage` is for the fields of a different version, which that
 * version validates.
 */
type Extent = 'fields' | 'validation' | 'storage';

interface Place {
  path: Path;
  extent: Extent;
  /** A list that keeps unknown fields passes that on to its items. */
  inOpenList?: boolean;
  report: (path: Path, detail: string) => void;
}

const ADMITS: Record<string, string[]> = { 'int-or-string': ['integer', 'string'], number: ['integer'] };
const LIST_KEYWORDS = ['x-kubernetes-list-type', 'x-kubernetes-list-map-keys'];

/** Adds to each version of the base what the same version of the other has. */
export function widen(base: Crd, other: Crd, extent: 'fields' | 'validation'): Widened {
  return joinAll(base, extent, (version) => sourceOf(other, version));
}

/** As `widen`, for an earlier release that is to run on the live CRD. */
export function widenForEarlier(live: Crd, earlier: Crd, extent: 'fields' | 'validation'): Widened {
  const fitted = withStatusOf(earlier, live);
  const { crd, conflicts } = widen(extent === 'validation' ? fitted : live, earlier, extent);
  // The installs on the later release write their status the other way.
  for (const version of extent === 'fields' ? servedVersions(live) : []) {
    const isOn = hasStatusSubresource(live, version);
    if (isOn !== hasStatusSubresource(fitted, version))
      conflicts.push(`status is ${isOn ? 'now' : 'no longer'} a subresource (${version})`);
  }
  const [storage, former] = [storageVersion(live), storageVersion(earlier)];
  if (storage === former || convertsByWebhook(live) || !servedVersions(live).includes(former))
    return { crd, conflicts };

  // With no webhook, a write through one version is pruned by the schemas of both.
  const across = joinAll(crd, 'storage', (version) => {
    if (version === storage) return sourceOf(earlier, former);
    return version === former ? sourceOf(live, storage) : undefined;
  });
  return { crd: across.crd, conflicts: [...conflicts, ...across.conflicts] };
}

/** An operator writes status through the subresource or with the object. The API server refuses or ignores the other way. */
function withStatusOf(earlier: Crd, live: Crd): Crd {
  return servedVersions(earlier).reduce((crd, version) => {
    const isOn = hasStatusSubresource(earlier, version);
    const { fields, keepsUnknown } = schemaOf(earlier, version);
    return isOn || keepsUnknown || fields.has('status') ? withStatusSubresource(crd, version, isOn) : crd;
  }, live);
}

function joinAll(base: Crd, extent: Extent, otherOf: (version: string) => SchemaSource | undefined): Widened {
  const conflicts: string[] = [];
  const crd = withSchemas(base, (source, version) => {
    const other = otherOf(version);
    const report = (path: Path, detail: string) => conflicts.push(`${showPath(path)} ${detail} (${version})`);
    return source && other ? join(source, other, { path: [], extent, report }) : source;
  });
  return { crd, conflicts: conflicts.sort() };
}

/** Changes the base in place. */
function join(base: SchemaSource, other: SchemaSource, place: Place): SchemaSource {
  const { path, extent, report } = place;
  const [type, wanted] = [typeIn(base), typeIn(other)];
  if (type !== wanted && !admits(type, wanted)) {
    if (extent === 'validation' && admits(wanted, type)) return other;
    if (extent !== 'storage' || ['object', 'array'].includes(wanted))
      report(path, `has type ${type} in place of ${wanted}`);
    return base;
  }
  if (extent === 'validation') loosen(base, other);
  if (type !== wanted) return base;

  if (extent === 'fields' && other[KEEPS_UNKNOWN] !== true) {
    for (const name of listIn(base.required).map(String)) {
      if (!fieldsIn(other).has(name) && fieldsIn(base).get(name)?.default === undefined)
        report([...path, name], 'is new and required');
    }
  }
  joinChildren(base, other, place);
  if (other[KEEPS_UNKNOWN] === true) base[KEEPS_UNKNOWN] = true;
  return base;
}

function admits(type: string, narrower: string): boolean {
  return type === 'any' || (ADMITS[type]?.includes(narrower) ?? false);
}

function joinChildren(base: SchemaSource, other: SchemaSource, place: Place): void {
  const isOpen = place.inOpenList || base[KEEPS_UNKNOWN] === true;
  const below = (step: string | number, inOpenList = false) => ({
    ...place,
    path: [...place.path, step],
    inOpenList,
  });

  // A schema for a field that the base keeps without one would prune what is stored in that field.
  const fields = fieldsIn(base);
  for (const [name, field] of fieldsIn(other)) {
    const own = fields.get(name);
    if (own) fields.set(name, join(own, field, below(name)));
    else if (!isOpen && !base.additionalProperties) fields.set(name, field);
  }
  if (fields.size > 0) base.properties = Object.fromEntries(fields);

  if (isRecord(base.items) && isRecord(other.items))
    base.items = join(base.items, other.items, below(EACH, isOpen));
  const [values, wanted] = [base.additionalProperties, other.additionalProperties];
  if (isRecord(values) && isRecord(wanted)) base.additionalProperties = join(values, wanted, below(EACH));
  else if (wanted && !values && !isOpen) {
    if (fields.size === 0) base.additionalProperties = wanted;
    else place.report(place.path, 'has fixed fields in place of any keys');
  }
}

function loosen(base: SchemaSource, other: SchemaSource): void {
  const set = (keyword: string, value: unknown) => {
    if (value === undefined || (keyword !== 'default' && sameJson(value, []))) delete base[keyword];
    else base[keyword] = value;
  };
  const wanted = constraintsOf(other);
  for (const keyword of Object.keys(constraintsOf(base)))
    set(keyword, looser(keyword, base[keyword], keyword in wanted ? other[keyword] : undefined));

  const ruleOf = (entry: unknown) => isRecord(entry) && entry.rule;
  const known = listIn(other[RULES]).map(ruleOf);
  set(
    RULES,
    listIn(base[RULES]).filter((entry) => known.includes(ruleOf(entry))),
  );

  const uniqueBy = readUniqueness(base);
  if (uniqueBy && !sameJson(uniqueBy, readUniqueness(other)))
    for (const keyword of LIST_KEYWORDS) set(keyword, undefined);
  if (other.nullable === true) set('nullable', true);
  set('default', other.default ?? undefined);
}

/** The keyword's value that accepts what either accepts, or nothing if only leaving it out does. */
function looser(keyword: string, own: unknown, other: unknown): unknown {
  if (!tightening(keyword, other, own)) return own;
  if (other === undefined) return undefined;
  const others = new Set(listIn(other).map(canonicalJson));
  const isShared = (value: unknown) => others.has(canonicalJson(value));
  if (keyword === 'required') return listIn(own).filter(isShared);
  if (keyword === 'enum') return [...listIn(other), ...listIn(own).filter((value) => !isShared(value))];
  return tightening(keyword, own, other) ? undefined : other;
}
