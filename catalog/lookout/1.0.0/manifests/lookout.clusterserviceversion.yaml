apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: lookout.v1.0.0
  annotations:
    alm-examples: |
      [
        {
          "apiVersion": "lookout.example.com/v1",
          "kind": "Monitor",
          "metadata": {
            "name": "example"
          },
          "spec": {
            "selector": {
              "app": "shop"
            },
            "interval": "30s"
          }
        }
      ]
    capabilities: Basic Install
    categories: Monitoring
    containerImage: registry.example.com/samples/lookout-operator:1.0.0
    description: Collects and stores the metrics of your Services.
spec:
  displayName: Lookout
  version: 1.0.0
  description: |
    Runs a metrics server for each Monitor, and keeps its list of targets current as Services come and go.

    This is a sample for the Steward sandbox. Its image does not exist.
  keywords: [metrics, monitoring]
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
      - name: monitors.lookout.example.com
        version: v1
        kind: Monitor
        displayName: Monitor
        description: Scrapes metrics from the Services that match a selector.
  install:
    strategy: deployment
    spec:
      permissions:
        - serviceAccountName: lookout-operator
          rules:
            - apiGroups: [lookout.example.com]
              resources: [monitors]
              verbs: [get, list, watch]
            - apiGroups: [lookout.example.com]
              resources: [monitors/status]
              verbs: [patch]
            - apiGroups: [apps]
              resources: [statefulsets]
              verbs: [get, list, watch, create, patch, delete]
            - apiGroups: ['']
              resources: [configmaps]
              verbs: [get, list, watch, create, patch, delete]
            - apiGroups: ['']
              resources: [services]
              verbs: [get, list, watch]
            - apiGroups: [discovery.k8s.io]
              resources: [endpointslices]
              verbs: [get, list, watch]
            - apiGroups: ['']
              resources: [events]
              verbs: [create, patch]
      deployments:
        - name: lookout-operator
          spec:
            replicas: 1
            selector:
              matchLabels:
                app.kubernetes.io/name: lookout-operator
            template:
              metadata:
                labels:
                  app.kubernetes.io/name: lookout-operator
              spec:
                serviceAccountName: lookout-operator
                securityContext:
                  runAsNonRoot: true
                  seccompProfile:
                    type: RuntimeDefault
                containers:
                  - name: operator
                    image: registry.example.com/samples/lookout-operator:1.0.0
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
