/** The packages that cannot be installed, and what Steward must say. Each cause is written in the bundle. */
export const REFUSALS: Record<string, RegExp> = {
  // In the CSV's customresourcedefinitions.required. No package of the corpus has that CRD.
  'awss3-operator-registry': /requires API ObjectBucket\.v1alpha1\.objectbucket\.io, which is not in catalog/,
  // In metadata/. The corpus lacks both packages.
  'eclipse-che': /requires devworkspace-operator >=0\.11\.0, which is not in catalog/,
  'ndmspc-operator': /requires knative-operator >=1\.17\.0, which is not in catalog/,
  // In the CSV's nativeAPIs. Only OpenShift serves them.
  'openshift-integration-operator':
    /does not serve route\.openshift\.io\/v1 Route.*console\.openshift\.io\/v1 ConsolePlugin/,
};
