// A rehearsal in the user's process, on caches of its own that last as long as it does.
import { createContext, kubeVersionOf } from '../actions/context.ts';
import { isAllowed } from '../kube/reviews.ts';
import { untilAborted } from '../kube/timing.ts';
import { rehearse, type Wanted } from '../plan/preview.ts';
import { FIELD_MANAGER } from '../state/observed.ts';
import { findObstacle } from '../state/prerequisites.ts';
import { messageOf } from '../text/errors.ts';
import type { Access } from './access.ts';
import type { Preview } from './model.ts';
import { ownCatalogsOf, SILENT } from './packages/local-catalogs.ts';
import { Forbidden, NoRoute } from './routes.ts';

const LONGEST_FILLING_MS = 60_000;

export async function rehearseAsUser(access: Access, wanted: Wanted): Promise<Preview> {
  const { client, globalNamespace } = access;
  const isAdmin = await isAllowed(client, { verb: '*', group: '*', resource: '*' });
  // With fewer rights than the manager, the dry runs would be refused where its own are not.
  if (!isAdmin) throw new Forbidden("a preview without it takes a cluster admin's rights");
  const [obstacle, kubeVersion] = await Promise.all([
    findObstacle(client, globalNamespace),
    kubeVersionOf(client),
  ]);
  if (obstacle) throw new NoRoute(messageOf(obstacle));

  const ending = new AbortController();
  const end = () => ending.abort(access.signal.reason);
  access.signal.addEventListener('abort', end);
  const { signal } = ending;
  const context = createContext({
    client: client.writingAs(FIELD_MANAGER).readOnly(),
    log: SILENT,
    signal,
    globalNamespace,
  });
  const { cluster, catalogs } = context;
  cluster.kubeVersion = kubeVersion;
  const { synced, stopped } = cluster.run();
  const late = setTimeout(
    () => ending.abort(new Error('The cluster could not be read within a minute. Try again.')),
    LONGEST_FILLING_MS,
  );
  try {
    await untilAborted(synced, signal);
    clearTimeout(late);
    const sources = catalogs.visibleFrom(wanted.subscription.metadata.namespace);
    for (const { source, ...reading } of await Promise.all(
      sources.map((one) => ownCatalogsOf(access).read(one)),
    ))
      catalogs.publish(source.metadata, reading);
    return await rehearse(wanted, context);
  } finally {
    clearTimeout(late);
    access.signal.removeEventListener('abort', end);
    ending.abort();
    await stopped;
  }
}
