import type { CatalogSource } from '../../api/catalog-source.ts';
import { type Access, FULL_ACCESS } from '../../sources/access.ts';
import type { Context } from '../context.ts';

/** What a catalog may make the manager reach. Asked before each connection and each reading of a directory. */
export function accessOf(_catalogSource: CatalogSource, _context: Context): Access {
  return FULL_ACCESS;
}
