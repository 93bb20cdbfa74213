// Reads the Subscription that `steward render` takes its settings from.
import { createReadStream } from 'node:fs';
import { openApiSchemaOf } from '../../api/crd.ts';
import { type Subscription, subscriptions } from '../../api/subscription.ts';
import type { Field } from '../../catalog/documents/field.ts';
import { parseFile } from '../../catalog/documents/parse.ts';
import { formatSize, MAX_DOCUMENT_BYTES } from '../../catalog/limits.ts';
import { objectsIn } from '../../catalog/manifests.ts';
import { describeProblem, InputError, problemOf } from '../../catalog/problem.ts';
import { conform } from '../../meta/conform.ts';
import { readUpTo } from '../../streams.ts';
import { listOf, messageOf } from '../../text/prose.ts';

export interface SubscriptionFile {
  namespace?: string;
  spec: Partial<Subscription['spec']>;
  warnings: string[];
}

/** The file may contain other objects too, such as the Namespace and the OperatorGroup. */
export async function readSubscription(path: string): Promise<SubscriptionFile> {
  const file = path === '-' ? 'standard input' : path;
  const bytes = await readBounded(path, file);
  try {
    const found = [...parseFile(file, bytes)]
      .flatMap(objectsIn)
      .filter(({ kind }) => kind === subscriptions.kind);
    const [only, second] = found;
    if (only && !second) return settingsOf(only.field, file);
    const contents = only ? `Subscriptions ${listOf(found.map(({ name }) => name))}` : 'no Subscription';
    throw new InputError(`This contains ${contents}. Give a file with exactly one.`, { file });
  } catch (cause) {
    if (!(cause instanceof InputError)) throw cause;
    throw new Error(describeProblem(problemOf(cause)), { cause });
  }
}

async function readBounded(path: string, file: string): Promise<Buffer> {
  try {
    const bytes = await readUpTo(path === '-' ? process.stdin : createReadStream(path), MAX_DOCUMENT_BYTES);
    if (bytes) return bytes;
    throw new Error(`it is larger than ${formatSize(MAX_DOCUMENT_BYTES)}`);
  } catch (cause) {
    throw new Error(`The Subscription in ${file} cannot be read: ${messageOf(cause)}.`, { cause });
  }
}

function settingsOf(subscription: Field, file: string): SubscriptionFile {
  const written = subscription.get('spec');
  const { value, dropped } = conform(written.value, openApiSchemaOf(subscriptions).properties?.spec ?? {});
  const issue = subscriptions.schema.safeParse({ spec: value }).error?.issues[0];
  if (issue) {
    const message = `The Subscription is invalid at ${issue.path.join('.')}: ${issue.message}.`;
    throw new InputError(message, subscription.origin);
  }
  return {
    namespace: subscription.get('metadata').get('namespace').text(),
    spec: {
      ...(value as Subscription['spec']),
      channel: written.get('channel').text(),
      version: written.get('version').text(),
    },
    warnings: dropped.map((path) => `${file}: a Subscription has no field spec.${path}, so it is ignored.`),
  };
}
