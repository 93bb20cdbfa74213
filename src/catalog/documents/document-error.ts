import { MAX_DOCUMENT_VALUES, MAX_NESTING } from '../limits.ts';

/** An error in the text of one document. Only the caller knows where in its file the document is. */
export class DocumentError extends Error {
  /** How many lines of the document come before the fault. */
  readonly linesBefore: number;

  constructor(message: string, linesBefore = 0) {
    super(message);
    this.linesBefore = linesBefore;
  }

  static at(text: string, position: number, message: string): DocumentError {
    let lines = 0;
    for (let at = text.indexOf('\n'); at >= 0 && at < position; at = text.indexOf('\n', at + 1)) lines++;
    return new DocumentError(message, lines);
  }
}

export function tooDeep(): DocumentError {
  return new DocumentError(`The document nests deeper than the limit of ${MAX_NESTING} levels. Flatten it.`);
}

export function tooManyValues(): DocumentError {
  return new DocumentError(`The document has more than ${MAX_DOCUMENT_VALUES} values. Make it smaller.`);
}
