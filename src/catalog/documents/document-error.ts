// Errors in the text of one document. Their lines count from 0 at its start, since only the caller knows where that is.
import { MAX_DOCUMENT_VALUES, MAX_NESTING } from '../limits.ts';
import { InputError } from '../problem.ts';

export function errorAt(text: string, position: number, message: string): InputError {
  let line = 0;
  for (let at = text.indexOf('\n'); at >= 0 && at < position; at = text.indexOf('\n', at + 1)) line++;
  return new InputError(message, { line });
}

export function tooDeep(): InputError {
  return new InputError(`The document nests deeper than the limit of ${MAX_NESTING} levels. Flatten it.`);
}

export function tooManyValues(): InputError {
  return new InputError(`The document has more than ${MAX_DOCUMENT_VALUES} values. Make it smaller.`);
}
