/** The bundles that cannot be installed, and what Steward must say. Each cause is written in the bundle. */
export const REJECTIONS: Record<string, RegExp> = {
  // In the CSV's customresourcedefinitions.required. No package of the corpus has that CRD.
  'awss3operator.1.0.1': /requires API ObjectBucket\.v1alpha1\.objectbucket\.io, which is not in catalog/,
  // In metadata/. The corpus lacks both packages.
  'eclipse-che.v7.121.0': /requires devworkspace-operator >=0\.11\.0, which is not in catalog/,
  'ndmspc-operator.v0.20250209.0': /requires knative-operator >=1\.17\.0, which is not in catalog/,
  // In the CSV's nativeAPIs. Only OpenShift serves them.
  'openshift-integration-operator.v0.8.2':
    /does not serve route\.openshift\.io\/v1 Route.*console\.openshift\.io\/v1 ConsolePlugin/,
  // Among the oddities. Its one CRD says so.
  'nexus-operator.v0.4.0': /is written for apiextensions\.k8s\.io\/v1beta1/,
};
