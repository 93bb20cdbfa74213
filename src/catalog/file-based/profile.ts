// What the blobs of a file-based catalog say for display.
import { isRecord, type Manifest } from '../../meta/object.ts';
import { asText } from '../../meta/strings.ts';
import type { Field } from '../documents/field.ts';
import { CSV_KIND, manifestOf } from '../manifests.ts';
import type { BundleProfile } from '../model.ts';
import { descriptionsIn, propertiesOf } from './bundle-blob.ts';

/** The fields of a CSV's spec, by their names in `olm.csv.metadata`. */
const SPEC_FIELDS = Object.entries({
  apiServiceDefinitions: 'apiservicedefinitions',
  crdDescriptions: 'customresourcedefinitions',
  description: 'description',
  displayName: 'displayName',
  installModes: 'installModes',
  keywords: 'keywords',
  links: 'links',
  maintainers: 'maintainers',
  maturity: 'maturity',
  nativeAPIs: 'nativeAPIs',
  provider: 'provider',
});

export function readPackageProfile(blob: Field): Pick<BundleProfile, 'description' | 'icon'> {
  const description = textOf(blob.get('description'));
  const base64data = textOf(blob.get('icon').get('base64data'));
  const mediatype = textOf(blob.get('icon').get('mediatype')) ?? '';
  return { ...(description && { description }), ...(base64data && { icon: { mediatype, base64data } }) };
}

/** A fault in what is only displayed does not set a package aside. */
function textOf({ value }: Field): string | undefined {
  return typeof value === 'string' ? value : undefined;
}

export function readBundleProfile(blob: Field, version: string): BundleProfile {
  const { csv, displayed, metadata } = descriptionsIn(propertiesOf(blob));
  const own = csv ?? displayed;
  if (!own) return { ...(metadata && { csv: rebuiltCsv(blob, metadata, version) }), isWhole: false };
  const strategy = own.field.get('spec').get('install').get('spec');
  return { csv: manifestOf(own), isWhole: own === csv || strategy.get('deployments').isPresent };
}

function rebuiltCsv(blob: Field, metadata: Field, version: string): Manifest {
  const [annotations, labels] = ['annotations', 'labels'].map((key) => {
    const map = metadata.get(key);
    return isRecord(map.value) ? textsIn(map.value) : undefined;
  });
  const fields = [
    ...SPEC_FIELDS.map(([from, to]) => [to, metadata.get(from).value] as const),
    ['minKubeVersion', metadata.get('minKubeVersion').text()] as const,
    ['relatedImages', blob.get('relatedImages').value] as const,
  ];
  return {
    apiVersion: 'operators.coreos.com/v1alpha1',
    kind: CSV_KIND,
    metadata: {
      name: blob.get('name').requiredText(),
      ...(annotations && { annotations }),
      ...(labels && { labels }),
    },
    spec: { ...Object.fromEntries(fields.filter(([, value]) => value != null)), version },
  };
}

function textsIn(record: Record<string, unknown>): Record<string, string> {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [key, asText(value)]));
}
