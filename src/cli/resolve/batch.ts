// `steward resolve --batch`: one line of JSON out for each line of JSON in.
import { createReadStream } from 'node:fs';
import { pipeline } from 'node:stream/promises';
import { DecodeStream } from 'encoding-sniffer';
import { InputError } from '../../catalog/problem.ts';
import { isRecord } from '../../meta/object.ts';
import { explain } from '../../resolve/explain.ts';
import { resolve } from '../../resolve/resolve.ts';
import { HAS_NUL } from '../../text/encoding.ts';
import { compareText, messageOf, printable } from '../../text/prose.ts';
import { OfflineCatalog, type PackageRequest } from './offline.ts';
import type { ResolveOptions } from './packages.ts';

const LONGEST_LINE = 1_000_000;
const BYTE_ORDER_MARK_BYTES = 3;
const SHAPE = 'Write each question on one line, like {"subscriptions": [{"package": "etcd"}]}.';

type Answer = { install: string[] } | { install: null; error: string };

/** False if some line could not be read. Such a line still gets an answer, so that the others stay in step. */
export async function resolveBatch(file: string, options: ResolveOptions): Promise<boolean> {
  const catalog = await OfflineCatalog.load(options.catalog, options);
  let readable = true;

  async function* answers() {
    let number = 0;
    for await (const line of linesOf(file)) {
      number++;
      if (line.trim() === '') continue;
      let answer: Answer;
      try {
        answer = await answerTo(requestsIn(line), catalog);
      } catch (error) {
        if (!(error instanceof InputError)) throw error;
        answer = { install: null, error: `Line ${number} ${error.message}. ${SHAPE}` };
        if (readable) console.error(printable(`steward: ${answer.error}`));
        readable = false;
      }
      yield `${printable(JSON.stringify(answer))}\n`;
    }
  }

  await pipeline(answers, process.stdout, { end: false }).catch((error: unknown) => {
    // A reader such as `head` may close the pipe before the output ends.
    if (!isRecord(error) || error.code !== 'EPIPE') throw error;
  });
  return readable;
}

async function answerTo(requests: PackageRequest[], catalog: OfflineCatalog): Promise<Answer> {
  try {
    const { resolved, failed } = await resolve(catalog.problem(requests));
    if (failed.length > 0)
      return { install: null, error: failed.map(({ failure }) => explain(failure)).join('\n\n') };
    const selections = resolved.flatMap(({ install }) => install.flat());
    return { install: selections.map(({ bundle }) => bundle.name).sort(compareText) };
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return { install: null, error: error.message };
  }
}

function requestsIn(line: string): PackageRequest[] {
  if (line.includes('\0')) throw new InputError(HAS_NUL);
  let question: unknown;
  try {
    // Files that were joined can have a byte order mark on any line, and trim() drops that too.
    question = JSON.parse(line.trim());
  } catch (error) {
    throw new InputError(`is not JSON (${messageOf(error)})`);
  }
  const subscriptions = isRecord(question) ? question.subscriptions : undefined;
  if (!Array.isArray(subscriptions)) throw new InputError('has no list of "subscriptions"');

  return subscriptions.map((subscription: unknown) => {
    const text = (key: string) => {
      const value = (isRecord(subscription) ? subscription[key] : undefined) ?? '';
      if (typeof value !== 'string') throw new InputError(`has a "${key}" that is not in quotes`);
      return value || undefined;
    };
    const name = text('package');
    if (!name) throw new InputError('has a subscription with no "package"');
    return {
      package: name,
      channel: text('channel'),
      startingCSV: text('startingCSV'),
      installedCSV: text('installedCSV'),
    };
  });
}

/** Yields each line as soon as it has arrived, so that a program can ask and wait for the answer. */
async function* linesOf(file: string): AsyncGenerator<string> {
  const name = file === '-' ? 'standard input' : file;
  const input = file === '-' ? process.stdin : createReadStream(file);
  const decoder = new DecodeStream({ defaultEncoding: 'utf-8', maxBytes: BYTE_ORDER_MARK_BYTES });
  let rest = '';
  try {
    for await (const chunk of input.compose(decoder) as AsyncIterable<string>) {
      const text = rest + chunk;
      // A carriage return at the very end may be half of a line ending.
      const lines = text.split(/\r\n|\n|\r(?!$)/);
      rest = lines.pop() ?? '';
      yield* lines;
      if (rest.length > LONGEST_LINE)
        throw new Error(`a line is longer than ${LONGEST_LINE} characters. ${SHAPE}`);
    }
  } catch (error) {
    throw new Error(`Cannot read ${name}: ${messageOf(error)}`, { cause: error });
  }
  yield rest;
}
