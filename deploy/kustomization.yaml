# Generated from src/setup by `npm run deploy`.
# Apply crds/ first. The CRDs are not listed here, because deleting them would delete every operator. To
# use your own image, list this folder in a kustomization that has an entry for operator-steward under
# images.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - steward.yaml
