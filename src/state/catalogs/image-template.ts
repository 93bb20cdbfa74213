// OLM's way to choose a catalog image by the cluster's version.
import type { CatalogSource } from '../../api/catalog-source.ts';
import type { ObjectCondition } from '../../meta/builtin.ts';
import { listOf, truncate } from '../../text/prose.ts';

const ANNOTATION = 'olm.catalogImageTemplate';
const VARIABLES = ['{kube_major_version}', '{kube_minor_version}', '{kube_patch_version}'];

/** Gives the CatalogSource with its image filled in. That is never stored, since Steward does not write a user's spec. */
export function templatingOf(
  source: CatalogSource,
  kubeVersion: string,
): { source: CatalogSource; conditions: ObjectCondition[] } {
  const template = source.metadata.annotations?.[ANNOTATION];
  if (!template) return { source, conditions: [] };
  const numbers = kubeVersion.split('.');
  const image = template.replace(/\{\w*\}/g, (name) => numbers[VARIABLES.indexOf(name)] ?? name);
  const isResolved = !/[{}]/.test(image);
  const result = isResolved
    ? { status: 'True', reason: 'AllTemplatesResolved' }
    : { status: 'False', reason: 'UnableToResolve' };
  const summary = isResolved
    ? 'The image template is filled in.'
    : `${ANNOTATION} may use only ${listOf(VARIABLES)}.`;
  return {
    source: isResolved ? { ...source, spec: { ...source.spec, image } } : source,
    conditions: [
      { type: 'TemplatesHaveResolved', ...result, message: summary },
      { type: 'ResolvedImage', ...result, message: truncate(image, 1000) },
    ],
  };
}
