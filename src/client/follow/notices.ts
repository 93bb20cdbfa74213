// Reads what the manager has to tell the user about their request, beyond how it ended.
import { BACKUP_ANNOTATION, type Notice, NOTICE_LABEL } from '../../api/notices.ts';
import { uniqueBy } from '../../collections.ts';
import { events } from '../../meta/builtin.ts';
import type { Manifest } from '../../meta/object.ts';
import { compareText } from '../../text/prose.ts';
import type { Access } from '../access.ts';
import { listIfAllowed } from '../visible-namespaces.ts';

/** Call this before the request is written. The returned function reads the notices that have come since. */
export async function noticesFromNowOn(
  { client }: Access,
  namespace: string,
): Promise<() => Promise<Notice[]>> {
  const list = async () =>
    (await listIfAllowed(client, events, { namespace, labelSelector: NOTICE_LABEL })) ?? [];
  const earlier = new Set((await list()).map(({ metadata }) => metadata.uid));
  return async () => {
    const fresh = (await list()).filter(({ metadata }) => !earlier.has(metadata.uid));
    const notices = fresh.sort((a, b) => compareText(orderOf(a), orderOf(b))).map(noticeOf);
    // A backup that has grown was announced more than once.
    return uniqueBy(notices, (notice) => notice.backup ?? notice.message);
  };
}

function orderOf({ metadata }: Manifest): string {
  return (metadata.resourceVersion ?? '').padStart(20, '0');
}

function noticeOf({ type, reason, message, metadata }: Manifest): Notice {
  return { type, reason, message, backup: metadata.annotations?.[BACKUP_ANNOTATION] } as Notice;
}
