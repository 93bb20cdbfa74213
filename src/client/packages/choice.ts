import type { PackageChoice, PackageDetails } from '../../browse/model.ts';
import { parseKey } from '../../meta/object.ts';
import type { Access } from '../access.ts';
import { NoRoute } from '../routes.ts';
import { packageIndexIn } from './package-index.ts';

/** What a Subscription needs to know of a package. */
export type Offer = Pick<PackageDetails, 'name' | 'catalog'> &
  Partial<Pick<PackageDetails, 'channel' | 'csv' | 'installModes'>>;

/** Whoever cannot read the catalogs, but names one in full, is taken at their word. */
export async function offerOf(access: Access, namespace: string, choice: PackageChoice): Promise<Offer> {
  try {
    return await packageIndexIn(access, namespace).details(choice);
  } catch (error) {
    if (!(error instanceof NoRoute)) throw error;
    const { name, namespace: home } = parseKey(choice.catalog ?? '');
    if (!home) throw new NoRoute(`${error.message} Until then, give the package's source as NAMESPACE/NAME.`);
    return { name: choice.name, catalog: { name, namespace: home }, channel: choice.channel };
  }
}
