// Works out what there is to know of a CSV that Steward did not create, or that has come back from a backup.
import type { Context } from '../actions/context.ts';
import { Blocker, orBlocker } from '../api/blocker.ts';
import type { Csv } from '../api/csv.ts';
import { HOLD_LABEL, isManaged } from '../api/labels.ts';
import type { OperatorRevision } from '../api/operator-revision.ts';
import type { Verdict } from '../lifecycle/status/csv.ts';
import { configMaps, secrets } from '../meta/builtin.ts';
import type { KubeObject } from '../meta/object.ts';
import { describe, isKind } from '../meta/resource.ts';
import type { OperatorBundle } from '../render/bundle.ts';
import { scopeAnnotations } from '../render/csv.ts';
import { render } from '../render/render.ts';
import { SourceError } from '../sources/source.ts';
import { NotPulled, StillPulling } from '../state/catalogs/bundle-pulls.ts';
import { inventoryOf } from '../state/inventory.ts';
import { rolledBackTo } from '../state/lineage.ts';
import { graceLeft } from '../state/restored.ts';
import { revisionOf } from '../state/revisions.ts';
import { overridesOf, subscriptionOf } from '../state/subscriptions.ts';
import { listOf } from '../text/prose.ts';
import { catalogsOf, type Provenance, provenanceOf } from './provenance.ts';

/** Looking costs no request, and not all that is awaited has a watch that leads to the CSV. */
const LOOK_AGAIN = 1000;

export interface Recovery {
  provenance?: Provenance;
  /** Its catalog cannot be read, so the bundle may yet be found. */
  isUnsure?: boolean;
  /** Set while nothing should be done for it. */
  wait?: { verdict?: Verdict; retryIn?: number };
  retryIn?: number;
}

/** The revision was written for an earlier CSV of the same name, which has been made again by someone else. */
export function isOfNamesake({ spec }: OperatorRevision, { metadata }: Csv): boolean {
  return spec.state === 'Applied' && spec.csvUid !== undefined && spec.csvUid !== metadata.uid;
}

export async function recover(csv: Csv, context: Context): Promise<Recovery> {
  const revision = revisionOf(csv.metadata, context.cluster);
  const hasOrigin = revision?.spec.origin !== undefined && revision.spec.state !== 'Superseded';
  const isReturning =
    revision?.spec.state === 'Superseded' &&
    (revision.spec.csvUid === csv.metadata.uid || rolledBackTo(csv, context.cluster) !== undefined);
  if (!isManaged(csv) || isReturning || (hasOrigin && !isOfNamesake(revision, csv))) return {};

  const recovery = hasOrigin ? {} : await search(csv, context);
  const awaited = !recovery.wait && isArriving(csv) ? awaitedBy(csv, revision, recovery, context) : [];
  if (awaited.length === 0) return recovery;
  const message = `It seems to come from a backup, and waits a while for ${listOf(awaited)} to follow.`;
  return {
    wait: { verdict: { phase: 'Pending', reason: 'RequirementsUnknown', message }, retryIn: LOOK_AGAIN },
  };
}

async function search(csv: Csv, context: Context): Promise<Recovery> {
  const subscription = subscriptionOf(csv, context);
  const readings = (subscription ? catalogsOf(subscription, context) : []).map((catalog) =>
    context.catalogs.reading(catalog),
  );
  if (readings.includes(undefined)) return { wait: {} };
  try {
    const provenance = await provenanceOf(csv, context);
    return { provenance, isUnsure: !provenance && readings.some((reading) => !reading?.snapshot) };
  } catch (error) {
    if (error instanceof StillPulling) return { wait: { retryIn: error.retryIn } };
    if (!(error instanceof SourceError)) throw error;
    return { isUnsure: true, retryIn: error instanceof NotPulled ? error.retryIn : undefined };
  }
}

function isArriving(csv: Csv): boolean {
  const { phase, reason } = csv.status ?? {};
  const isUnjudged = !phase || reason === 'RequirementsUnknown';
  return isUnjudged && graceLeft(csv) > 0 && csv.metadata.labels?.[HOLD_LABEL] !== 'takeover';
}

/** What its pod templates depend on, and what holds data that the restore would skip if Steward made it first. */
function awaitedBy(
  csv: Csv,
  revision: OperatorRevision | undefined,
  { provenance }: Recovery,
  context: Context,
) {
  const { cluster } = context;
  const scope = orBlocker(() => cluster.scopeOf(csv.metadata.namespace));
  if (scope instanceof Blocker) return ['its OperatorGroup'];
  const isAsItWas = Object.entries(scopeAnnotations(scope)).every(
    ([key, value]) => (csv.metadata.annotations?.[key] ?? value) === value,
  );
  if (!isAsItWas) return ['the namespaces that it serves'];

  const subscription = subscriptionOf(csv, context);
  const rendered = (bundle?: OperatorBundle) =>
    render({ csv, bundle, scope, overrides: overridesOf(subscription) }).objects.map(({ object }) => object);
  const isRecorded = revision?.spec.state === 'Applied';
  if (!isRecorded && !subscription) return ['its Subscription'];
  if (!isRecorded && subscription && catalogsOf(subscription, context).length === 0)
    return ['its CatalogSource'];
  const objects: KubeObject[] = isRecorded
    ? [...inventoryOf(revision).entries.values()]
    : rendered(provenance?.bundle);
  return objects
    .filter((object) => [secrets, configMaps].some((resource) => isKind<KubeObject>(object, resource)))
    .filter((object) => !cluster.objects.find(object))
    .map(describe);
}
