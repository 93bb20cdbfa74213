apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: storefront.v1.0.0
  annotations:
    alm-examples: |
      [
        {
          "apiVersion": "storefront.example.com/v1",
          "kind": "Storefront",
          "metadata": {
            "name": "example"
          },
          "spec": {
            "hostname": "shop.example.com",
            "replicas": 2
          }
        }
      ]
    capabilities: Basic Install
    categories: Application Runtime
    containerImage: registry.example.com/samples/storefront-operator:1.0.0
    description: Runs web shops on Keystore, watched by Lookout.
spec:
  displayName: Storefront
  version: 1.0.0
  description: |
    Runs a web shop for each Storefront. It keeps the carts in a Keystore and reports to a Monitor, so both of those operators are installed with it.

    This is a sample for the Steward sandbox. Its image does not exist.
  keywords: [shop, web]
  provider:
    name: Steward samples
  installModes:
    - type: OwnNamespace
      supported: true
    - type: SingleNamespace
      supported: true
    - type: MultiNamespace
      supported: true
    - type: AllNamespaces
      supported: true
  customresourcedefinitions:
    owned:
      - name: storefronts.storefront.example.com
        version: v1
        kind: Storefront
        displayName: Storefront
        description: A web shop, with its own database and monitoring.
    required:
      - name: monitors.lookout.example.com
        version: v1
        kind: Monitor
        displayName: Monitor
        description: Scrapes metrics from the Services that match a selector.
  install:
    strategy: deployment
    spec:
      permissions:
        - serviceAccountName: storefront-operator
          rules:
            - apiGroups: [storefront.example.com]
              resources: [storefronts]
              verbs: [get, list, watch]
            - apiGroups: [storefront.example.com]
              resources: [storefronts/status]
              verbs: [patch]
            - apiGroups: [apps]
              resources: [deployments]
              verbs: [get, list, watch, create, patch, delete]
            - apiGroups: ['']
              resources: [services]
              verbs: [get, list, watch, create, patch, delete]
            - apiGroups: [keystore.example.com]
              resources: [keystores]
              verbs: [get, list, watch, create, patch, delete]
            - apiGroups: [lookout.example.com]
              resources: [monitors]
              verbs: [get, list, watch, create, patch, delete]
            - apiGroups: ['']
              resources: [events]
              verbs: [create, patch]
      deployments:
        - name: storefront-operator
          spec:
            replicas: 1
            selector:
              matchLabels:
                app.kubernetes.io/name: storefront-operator
            template:
              metadata:
                labels:
                  app.kubernetes.io/name: storefront-operator
              spec:
                serviceAccountName: storefront-operator
                securityContext:
                  runAsNonRoot: true
                  seccompProfile:
                    type: RuntimeDefault
                containers:
                  - name: operator
                    image: registry.example.com/samples/storefront-operator:1.0.0
                    env:
                      - name: WATCH_NAMESPACE
                        valueFrom:
                          fieldRef:
                            fieldPath: metadata.annotations['olm.targetNamespaces']
                    readinessProbe:
                      httpGet:
                        path: /readyz
                        port: 8081
                    resources:
                      requests:
                        cpu: 10m
                        memory: 64Mi
                      limits:
                        memory: 128Mi
                    securityContext:
                      allowPrivilegeEscalation: false
                      readOnlyRootFilesystem: true
                      capabilities:
                        drop: [ALL]
