// What a takeover keeps so that it can be undone. It is stored before anything else is written.
import { gunzipSync, gzipSync } from 'node:zlib';
import type { Csv } from '../../api/csv.ts';
import type { KubeClient } from '../../kube/client.ts';
import { configMaps, type Crd } from '../../meta/builtin.ts';
import { fromJson, toJson } from '../../meta/json.ts';
import type { KubeObject, ObjectName, StringMap } from '../../meta/object.ts';
import { typeOf } from '../../meta/resource.ts';
import { textAt } from '../../meta/strings.ts';
import { findOlm } from '../../state/olm.ts';

export const RECORD_NAME = 'steward-takeover';
const FORMAT = '1';
const SAVED_KEY = 'olm.json.gz';

export interface Saved {
  controllers: (ObjectName & { replicas: number })[];
  /** OLM's CRDs, where Steward's differ. */
  crds: Crd[];
  packageServer?: Csv;
  /** By ClusterRole, the labels that aggregated it into `edit` and `admin`, if they have been taken off. */
  aggregation?: Record<string, StringMap>;
}

export interface TakeoverRecord extends Saved {
  /** `Started` while the takeover or its revert is unfinished. */
  state: 'Started' | 'Done';
}

export async function readRecord(client: KubeClient, namespace: string): Promise<TakeoverRecord | undefined> {
  const stored = await client.get(configMaps, { namespace, name: RECORD_NAME });
  if (!stored) return undefined;
  const where = `ConfigMap ${namespace}/${RECORD_NAME}`;
  const format = textAt(stored, 'data', 'format');
  if (format !== FORMAT) throw new Error(`${where} has format ${format}, which needs a newer Steward.`);
  try {
    const packed = Buffer.from(textAt(stored, 'binaryData', SAVED_KEY) ?? '', 'base64');
    const saved = fromJson(gunzipSync(packed, { maxOutputLength: 64 * 2 ** 20 }).toString()) as Saved;
    return { ...saved, state: textAt(stored, 'data', 'state') === 'Done' ? 'Done' : 'Started' };
  } catch (cause) {
    throw new Error(`${where} is damaged. Restore it, or delete it and give up the way back to OLM.`, {
      cause,
    });
  }
}

/** A manager that started before the takeover ended might find no holds, and upgrade and repair unasked. */
export async function checkTakenOver(client: KubeClient, namespace: string): Promise<string[]> {
  const stored = await client.get(configMaps, { namespace, name: RECORD_NAME });
  if (textAt(stored, 'data', 'state') === 'Started')
    return [
      'The takeover from OLM, or the way back, is unfinished. Run steward migrate, or steward migrate --revert.',
    ];
  return !stored && (await findOlm(client, namespace)).controllers.length > 0
    ? ['OLM has been stopped, but not taken over. Run: steward migrate']
    : [];
}

export async function writeRecord(
  client: KubeClient,
  namespace: string,
  { state, ...saved }: TakeoverRecord,
) {
  const record = {
    ...typeOf(configMaps),
    metadata: { namespace, name: RECORD_NAME },
    data: { format: FORMAT, state },
    binaryData: { [SAVED_KEY]: gzipSync(toJson(saved)).toString('base64') },
  };
  await client.apply(configMaps, record, { metadataOnly: true });
}

/** The object without the fields that the API server sets, ready to be created again. */
export function asManifest<T extends KubeObject>(object: T): T {
  const { name, namespace, labels, annotations } = object.metadata;
  return { ...object, metadata: { name, namespace, labels, annotations }, status: undefined };
}
