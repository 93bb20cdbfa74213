apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: keystore.v2.0.0
  annotations:
    alm-examples: |
      [
        {
          "apiVersion": "keystore.example.com/v1",
          "kind": "Keystore",
          "metadata": {
            "name": "example"
          },
          "spec": {
            "members": 3,
            "backup": {
              "schedule": "0 3 * * *"
            },
            "tls": {
              "secretName": "example-tls"
            }
          }
        }
      ]
    capabilities: Full Lifecycle
    categories: Database
    containerImage: registry.example.com/samples/keystore-operator:2.0.0
    description: Runs replicated key-value stores.
spec:
  displayName: Keystore
  version: 2.0.0
  replaces: keystore.v1.1.0
  description: |
    Runs key-value stores that stay consistent while a minority of their members is down.

    - Creates, resizes and heals a quorum.
    - Takes snapshots on a schedule.
    - Encrypts traffic with your certificate.

    This is a sample for the Steward sandbox. Its image does not exist.
  keywords: [database, key-value, raft]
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
      - name: keystores.keystore.example.com
        version: v1
        kind: Keystore
        displayName: Keystore
        description: A replicated key-value store.
  install:
    strategy: deployment
    spec:
      permissions:
        - serviceAccountName: keystore-operator
          rules:
            - apiGroups: [keystore.example.com]
              resources: [keystores]
              verbs: [get, list, watch]
            - apiGroups: [keystore.example.com]
              resources: [keystores/status]
              verbs: [patch]
            - apiGroups: [apps]
              resources: [statefulsets]
              verbs: [get, list, watch, create, patch, delete]
            - apiGroups: ['']
              resources: [services]
              verbs: [get, list, watch, create, patch, delete]
            - apiGroups: [batch]
              resources: [cronjobs]
              verbs: [get, list, watch, create, patch, delete]
            - apiGroups: ['']
              resources: [events]
              verbs: [create, patch]
      deployments:
        - name: keystore-operator
          spec:
            replicas: 1
            selector:
              matchLabels:
                app.kubernetes.io/name: keystore-operator
            template:
              metadata:
                labels:
                  app.kubernetes.io/name: keystore-operator
              spec:
                serviceAccountName: keystore-operator
                securityContext:
                  runAsNonRoot: true
                  seccompProfile:
                    type: RuntimeDefault
                containers:
                  - name: operator
                    image: registry.example.com/samples/keystore-operator:2.0.0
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
