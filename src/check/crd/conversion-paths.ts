// The schemas that stored objects pass through in an upgrade, and so what must be read to check them.
//
// The API server prunes an object by the version that it is stored in when it reads it, by the version that
// a client asks for, and by the storage version when it writes it. It validates by the client's version alone.
import { type Crd, servedVersions } from '../../meta/builtin.ts';
import { convertedVersions, hasMixedObjects, isUnconverted } from './conversion.ts';
import { lacksSharedVersion, type Migration, movesObjects } from './migration-plan.ts';
import { compareSchemas } from './schema-changes.ts';
import type { Schema } from './schema.ts';
import {
  convertsByWebhook,
  preferredVersion,
  schemaOf,
  storageVersion,
  storedVersions,
  versionNames,
} from './versions.ts';

export interface Stage {
  version: string;
  schema: Schema;
  /** Whether clients write through it. */
  validates: boolean;
  /** The other versions that clients can go on writing through, and so never meet this schema's validation. */
  alternatives?: string[];
  /** Today's schema of the same version, if objects already pass through that unconverted. */
  former?: Schema;
  /** What this schema prunes is lost in the same way today, and so is not caused by the upgrade. */
  precedent?: Schema;
}

export interface ConversionPath {
  /** The version that objects start in, and its schema today. */
  from: string;
  origin: Schema;
  /** The served version to read them through. Absent if none shows them as they are in `from`. */
  readAs?: string;
  stages: Stage[];
  /** Concerns only the objects that someone writes through this version. */
  onlyWritersOf?: string;
  /** The version that the live webhook converts objects to in a migration. Such a conversion path has no stages. */
  convertedTo?: string;
  /** An object takes just one of the conversion paths that have this set: the one whose version its fields belong to. */
  isAlternative?: boolean;
}

export interface Upgrade {
  live: Crd;
  successor: Crd;
  migration?: Migration;
  /** The versions that other operators use. */
  needed: string[];
}

type Route = Pick<ConversionPath, 'from' | 'stages' | 'onlyWritersOf' | 'isAlternative'>;

/** Only the paths on which an object could be harmed. With none, no object needs checking. */
export function riskyConversions(upgrade: Upgrade): ConversionPath[] {
  const { live, migration } = upgrade;
  return [
    ...riskyAmong([...storageRoutes(upgrade), ...clientRoutes(upgrade), ...kubectlRoutes(upgrade)], live),
    ...(migration ? webhookPaths(live, migration) : []),
  ];
}

/** The conversion paths on which the migration itself could prune an object, before the successor is applied. */
export function migrationConversions(live: Crd, migration: Migration): ConversionPath[] {
  if (!movesObjects(live, migration) || lacksSharedVersion(live, migration)) return [];
  if (convertsByWebhook(live)) return webhookPaths(live, migration);
  const stages = [rewriteIn(live, migration.to)];
  return riskyAmong(
    storedVersions(live).map((from) => ({ from, stages })),
    live,
  );
}

/** No schema tells what a webhook drops. A stored version that is not served is served and checked when the migration begins. */
function webhookPaths(live: Crd, migration: Migration): ConversionPath[] {
  if (!movesObjects(live, migration) || lacksSharedVersion(live, migration)) return [];
  return convertedVersions(live, migration.to).served.map((from) => ({
    from,
    origin: schemaOf(live, from),
    readAs: from,
    stages: [],
    convertedTo: migration.to,
  }));
}

function riskyAmong(routes: Route[], live: Crd): ConversionPath[] {
  return routes
    .map((route) => ({ ...route, origin: schemaOf(live, route.from) }))
    .filter(({ origin, stages }) =>
      stages.some(({ schema }) => compareSchemas(origin, schema).some(({ risky }) => risky)),
    )
    .flatMap((conversion) =>
      readableThrough(live, conversion.from).map((readAs) => ({ ...conversion, readAs })),
    );
}

/** The successor's storage version, if only a webhook that is not yet installed can say how objects look in it. */
export function uncheckableVersion(upgrade: Upgrade): string | undefined {
  const { live, successor } = upgrade;
  const storage = storageVersion(successor);
  const isShownToday = convertsByWebhook(live) && servedVersions(live).includes(storage);
  const isConverted = storedAtApply(upgrade).some((version) => version !== storage);
  return convertsByWebhook(successor) && isConverted && !isShownToday ? storage : undefined;
}

/** The successor's storage version, if it is a new one into which a webhook will convert each object at its next write. */
export function convertedAtNextWrite(upgrade: Upgrade): string | undefined {
  const { live, successor } = upgrade;
  const storage = storageVersion(successor);
  const isNew = storage !== storageVersion(live) && storedAtApply(upgrade).some((name) => name !== storage);
  return isNew && convertsByWebhook(successor) ? storage : undefined;
}

/** Where objects are stored at the moment that the successor is applied. */
function storedAtApply({ live, migration }: Upgrade): string[] {
  return migration && movesObjects(live, migration) ? [migration.to] : storedVersions(live);
}

function storageRoutes(upgrade: Upgrade): Route[] {
  const { live, successor, migration } = upgrade;
  const storage = storageVersion(successor);
  const onwards = (version: string, isNextWriteNew: boolean): Stage[] => {
    const isRelabelled = isNextWriteNew && version !== storage && !convertsByWebhook(successor);
    return (isRelabelled ? [version, storage] : [version]).map((name) => stageOf(upgrade, name));
  };

  if (!migration || !movesObjects(live, migration)) {
    const isNextWriteNew = storage !== storageVersion(live) || convertsByWebhook(live);
    const isAlternative = hasMixedObjects(live, successor);
    return storedVersions(live).map((from) => ({
      from,
      stages: onwards(from, isNextWriteNew),
      isAlternative,
    }));
  }
  const { to } = migration;
  if (convertsByWebhook(live)) return [{ from: to, stages: onwards(to, true) }];
  const stages = [rewriteIn(live, to), ...onwards(to, true)];
  return storedVersions(live).map((from) => ({ from, stages }));
}

function rewriteIn(live: Crd, version: string): Stage {
  return { version, schema: schemaOf(live, version), validates: false };
}

/** A version in which nothing is stored still loses the fields of those who write through it. */
function clientRoutes(upgrade: Upgrade): Route[] {
  const { live, successor, needed } = upgrade;
  if (convertsByWebhook(successor) && !convertsByWebhook(live)) return [];
  const stored = storedAtApply(upgrade);
  // With the webhook gone, any write through such a version, even of a label, stores the object without its fields.
  if ((convertsByWebhook(live) || isUnconverted(live)) && !convertsByWebhook(successor)) {
    return servedVersions(successor).flatMap((version) =>
      stored
        .filter((from) => from !== version)
        .map((from) => ({ from, stages: [stageOf(upgrade, version)] })),
    );
  }

  return servedVersions(live)
    .filter((version) => servedVersions(successor).includes(version))
    .flatMap((version) => {
      const isInUse = version === storageVersion(successor) || needed.includes(version);
      const route = { stages: [stageOf(upgrade, version)], onlyWritersOf: isInUse ? undefined : version };
      return stored.includes(version) ? [] : [{ ...route, from: version }];
    });
}

/** With no webhook, even `kubectl label` stores an object without the fields that the preferred version lacks. */
function kubectlRoutes(upgrade: Upgrade): Route[] {
  const { live, successor } = upgrade;
  const [today, version] = [preferredVersion(live), preferredVersion(successor)];
  if ([live, successor].some(convertsByWebhook) || isUnconverted(live)) return [];
  if (!today || !version || version === storageVersion(successor)) return [];
  const [precedent, schema] = [schemaOf(live, today), schemaOf(successor, version)];
  if (!compareSchemas(precedent, schema).some(({ risky }) => risky)) return [];
  return storedAtApply(upgrade)
    .filter((from) => from !== version)
    .map((from) => ({ from, stages: [{ version, schema, validates: false, precedent }] }));
}

function stageOf({ live, successor, needed }: Upgrade, version: string): Stage {
  const isFamiliar = versionNames(live).includes(version) && !convertsByWebhook(live);
  return {
    version,
    schema: schemaOf(successor, version),
    validates: servedVersions(successor).includes(version),
    // An operator that needs this version may write any object through it.
    alternatives: needed.includes(version)
      ? []
      : servedVersions(successor).filter((name) => name !== version),
    former: isFamiliar ? schemaOf(live, version) : undefined,
  };
}

/** With no webhook, the served versions together show all that is visible of a version that is not served. */
function readableThrough(live: Crd, version: string): (string | undefined)[] {
  const served = servedVersions(live);
  if (served.includes(version)) return [version];
  return convertsByWebhook(live) || served.length === 0 ? [undefined] : served;
}
