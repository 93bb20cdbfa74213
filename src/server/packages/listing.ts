// Getting and listing PackageManifests: selectors, pages, and the forms that clients ask for.
import type { IncomingMessage } from 'node:http';
import pLimit from 'p-limit';
import { packageManifests } from '../../api/package-manifest.ts';
import type { User } from '../../kube/reviews.ts';
import { matchesLabels } from '../../meta/selector.ts';
import { ageOf } from '../../text/duration.ts';
import { messageOf, printable, truncate } from '../../text/prose.ts';
import { type Item, manifestOf, metadataOf } from './manifests.ts';
import { badRequest, json, negotiate, type Reply } from './reply.ts';

const READS_AT_ONCE = 4;
const META = 'meta.k8s.io/v1';
const TABLE = 'Table.v1.meta.k8s.io';

const COLUMNS = [
  { name: 'Name', format: 'name', description: 'The name of the package.' },
  { name: 'Catalog', description: 'The catalog that offers it.' },
  { name: 'Age', description: 'Of the CatalogSource.' },
  { name: 'Channel', description: 'The default channel.', priority: 1 },
  { name: 'Version', description: 'The head of the default channel.', priority: 1 },
].map((column) => ({ type: 'string', format: '', priority: 0, ...column }));

export interface Call {
  request: IncomingMessage;
  query: URLSearchParams;
  user: User;
}

export async function getReply(item: Item, { request, query }: Call): Promise<Reply> {
  const form = negotiate(request, [TABLE, 'PartialObjectMetadata.v1.meta.k8s.io']);
  if (form === TABLE) return table([item], {}, query);
  return json(await (form ? partialOf(item) : manifestOf(item)));
}

export async function listReply(all: Item[], { request, query }: Call): Promise<Reply> {
  const form = negotiate(request, [TABLE, 'PartialObjectMetadataList.v1.meta.k8s.io']);
  const { items, metadata } = pageOf(await selected(all, query), query);
  if (form === TABLE) return table(items, metadata, query);
  const { apiVersion, kind } = form ? { apiVersion: META, kind: 'PartialObjectMetadata' } : packageManifests;
  return {
    body: streamed(
      { kind: `${kind}List`, apiVersion, metadata },
      'items',
      items,
      form ? partialOf : manifestOf,
    ),
  };
}

async function selected(items: Item[], query: URLSearchParams): Promise<Item[]> {
  const terms = fieldTerms(query);
  const named = items.filter(({ pkg, namespace }) =>
    terms.every(
      ({ field, value, isEqual }) => ((field === 'name' ? pkg.name : namespace) === value) === isEqual,
    ),
  );
  const selector = query.get('labelSelector');
  if (!selector) return named;
  try {
    matchesLabels(selector);
  } catch (error) {
    throw badRequest(truncate(messageOf(error), 300));
  }
  const metadata = await pLimit(READS_AT_ONCE).map(named, metadataOf);
  return named.filter((_, index) => matchesLabels(selector, metadata[index]?.labels));
}

export function fieldTerms(query: URLSearchParams): { field: string; value: string; isEqual: boolean }[] {
  const terms = query.get('fieldSelector')?.split(',').filter(Boolean) ?? [];
  return terms.map((term) => {
    const [, field, operator, value = ''] = /^metadata\.(name|namespace)(!=|==?)(.*)$/.exec(term) ?? [];
    if (!field)
      throw badRequest(
        `"${truncate(term, 100)}" is not a known field selector: only metadata.name and metadata.namespace are.`,
      );
    return { field, value, isEqual: operator !== '!=' };
  });
}

/** A continue token contains the next name and how many items of that name were returned, so it survives a change of catalog or of replica. */
function pageOf(all: Item[], query: URLSearchParams): { items: Item[]; metadata: object } {
  const limit = query.get('limit') || '0';
  if (!/^\d{1,18}$/.test(limit)) throw badRequest('limit must be a whole number.');
  const token = query.get('continue');
  const [, given, from] =
    /^(\d{1,9}) (.*)$/s.exec(token ? Buffer.from(token, 'base64url').toString() : '0 ') ?? [];
  if (from === undefined) throw badRequest('The continue token is not valid. Begin the list again.');

  const count = (test: (name: string) => boolean) => all.filter(({ pkg }) => test(pkg.name)).length;
  const start =
    count((name) => name < from) +
    Math.min(
      Number(given),
      count((name) => name === from),
    );
  const end = start + (Number(limit) || all.length);
  const next = all[end]?.pkg.name;
  const position = next && `${end - count((name) => name < next)} ${next}`;
  return {
    items: all.slice(start, end),
    metadata: position
      ? { continue: Buffer.from(position).toString('base64url'), remainingItemCount: all.length - end }
      : {},
  };
}

async function partialOf(item: Item): Promise<object> {
  return { kind: 'PartialObjectMetadata', apiVersion: META, metadata: await metadataOf(item) };
}

function table(items: Item[], metadata: object, query: URLSearchParams): Reply {
  const included = query.get('includeObject') || 'Metadata';
  if (!['None', 'Metadata', 'Object'].includes(included))
    throw badRequest('includeObject must be None, Metadata or Object.');
  const rowOf = async (item: Item) => {
    const { pkg, source, head } = item;
    const catalog = source.spec.displayName || source.metadata.name;
    const cells = [
      pkg.name,
      catalog,
      ageOf(source.metadata.creationTimestamp),
      head.channel,
      head.bundle.version,
    ];
    const object =
      included === 'None' ? null : await (included === 'Object' ? manifestOf(item) : partialOf(item));
    return { cells: cells.map(printable), object };
  };
  return {
    body: streamed(
      { kind: 'Table', apiVersion: META, metadata, columnDefinitions: COLUMNS },
      'rows',
      items,
      rowOf,
    ),
  };
}

/** A large catalog's list is many megabytes, so only a few of its items are in memory at a time. */
async function* streamed(
  envelope: object,
  field: string,
  items: Item[],
  render: (item: Item) => Promise<object>,
) {
  yield `${JSON.stringify(envelope).slice(0, -1)},"${field}":[`;
  for (let at = 0; at < items.length; at += READS_AT_ONCE) {
    const rendered = await Promise.all(items.slice(at, at + READS_AT_ONCE).map(render));
    yield (at > 0 ? ',' : '') + JSON.stringify(rendered).slice(1, -1);
  }
  yield ']}';
}
