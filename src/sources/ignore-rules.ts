import { InputError } from '../catalog/problem.ts';
import { decodeText, HAS_NUL } from '../text/encoding.ts';
import { ignorePattern } from './ignore-pattern.ts';

export const IGNORE_FILE = '.indexignore';

/** Hidden names, and what editors, merges, downloads and file managers leave behind. */
const JUNK_FILES =
  /^[.#]|^~\$|~$|\.(?:sw[a-p]|bak|orig|rej|tmp|part)$|^(?:Thumbs\.db|desktop\.ini|__MACOSX|lost\+found)$/i;

export function isJunkFile(name: string): boolean {
  return JUNK_FILES.test(name);
}

interface Rule {
  prefix: string;
  covers: (path: string) => boolean;
  isException: boolean;
}

/**
 * The patterns of every .indexignore above a folder. The last one that matches decides. As in opm, and
 * unlike in Git, an exception can bring back a file whose folder is ignored.
 */
export class IgnoreRules {
  readonly #rules: Rule[];

  constructor(rules: Rule[] = []) {
    this.#rules = rules;
  }

  /** These rules and those of the file in `folder`. */
  extended(folder: string, bytes: Buffer): IgnoreRules {
    const prefix = folder === '.' ? '' : `${folder}/`;
    const text = decodeText(bytes);
    if (text.includes('\0')) throw new InputError(`This ${HAS_NUL}.`, { file: prefix + IGNORE_FILE });
    const added = text
      .split(/[\r\n]+/)
      .filter((line) => line.trim() !== '' && !line.startsWith('#'))
      .map((line) => ({
        prefix,
        covers: ignorePattern(line.replace(/^!/, '')),
        isException: line.startsWith('!'),
      }));
    return new IgnoreRules([...this.#rules, ...added]);
  }

  ignoresFile(path: string): boolean {
    return this.#rules[this.#lastMatch(path)]?.isException === false;
  }

  /** Whether nothing in the folder can be wanted. */
  ignoresFolder(path: string): boolean {
    return this.#lastMatch(`${path}/`) > this.#rules.findLastIndex((rule) => rule.isException);
  }

  #lastMatch(path: string): number {
    return this.#rules.findLastIndex(({ prefix, covers }) => covers(path.slice(prefix.length)));
  }
}
