# One object of each kind, with every field that OLM's API gives its spec.
apiVersion: operators.coreos.com/v1alpha1
kind: CatalogSource
metadata: { name: full }
spec:
  sourceType: grpc
  image: registry.example.com/catalog:1
  address: catalog.example.com:50051
  configMap: packages
  priority: -5
  secrets: [pull]
  updateStrategy: { registryPoll: { interval: 1h30m } }
  displayName: Full
  description: Every field.
  publisher: Example
  icon: { base64data: PHN2Zy8+, mediatype: image/svg+xml }
  grpcPodConfig:
    nodeSelector: { pool: system }
    tolerations: [{ key: system, operator: Exists, effect: NoExecute, tolerationSeconds: 5 }]
    affinity: &affinity
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms: [{ matchExpressions: [{ key: zone, operator: In, values: [a] }] }]
    priorityClassName: ''
    securityContextConfig: restricted
    memoryTarget: 30Mi
    extractContent: { catalogDir: /configs, cacheDir: /cache }
---
apiVersion: operators.coreos.com/v1alpha1
kind: Subscription
metadata: { name: full }
spec:
  name: full
  source: full
  sourceNamespace: default
  channel: stable
  startingCSV: full.v1.0.0
  installPlanApproval: Manual
  config:
    env: [{ name: A, value: b }, { name: POD, valueFrom: { fieldRef: { fieldPath: metadata.name } } }]
    envFrom: [{ prefix: X_, secretRef: { name: env, optional: true } }]
    volumes: [{ name: trust, configMap: { name: trust, items: [{ key: ca, path: ca.pem, mode: 420 }] } }]
    volumeMounts: [{ name: trust, mountPath: /trust, readOnly: true, subPath: ca.pem }]
    tolerations: [{ operator: Exists }]
    resources: { limits: { cpu: 2, memory: 1Gi }, claims: [{ name: gpu }] }
    nodeSelector: { pool: operators }
    affinity: { podAntiAffinity: {} }
    annotations: { team: payments }
    selector: { matchLabels: { a: b }, matchExpressions: [{ key: c, operator: Exists }] }
---
apiVersion: operators.coreos.com/v1alpha1
kind: InstallPlan
metadata: { name: full }
spec:
  clusterServiceVersionNames: [full.v1.0.0]
  approval: Manual
  approved: false
  generation: 4
  source: full
  sourceNamespace: default
---
apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata: { name: full.v1.0.0 }
spec:
  displayName: Full
  description: Every field.
  maturity: alpha
  keywords: [full]
  maintainers: [{ name: Platform team, email: platform@example.com }]
  provider: { name: Example, url: https://example.com }
  links: [{ name: Manual, url: https://example.com/manual }]
  icon: [{ base64data: PHN2Zy8+, mediatype: image/svg+xml }]
  version: 1.0.0
  release: '2'
  replaces: full.v0.9.0
  skips: [full.v0.9.1]
  minKubeVersion: 1.30.0
  installModes: [{ type: AllNamespaces, supported: true }]
  install:
    strategy: deployment
    spec:
      deployments:
        - name: full
          label: { tier: control }
          spec:
            strategy: { rollingUpdate: { maxSurge: 25%, maxUnavailable: 1 } }
            selector: { matchLabels: { app: full } }
            template:
              metadata: { labels: { app: full } }
              spec:
                {
                  containers:
                    [{ name: manager, image: 'full:1', ports: [{ containerPort: 80, protocol: TCP }] }],
                }
      permissions:
        - serviceAccountName: full
          rules: [{ apiGroups: [''], resources: [secrets], resourceNames: [one], verbs: [get] }]
      clusterPermissions:
        [{ serviceAccountName: full, rules: [{ nonResourceURLs: [/metrics], verbs: [get] }] }]
  customresourcedefinitions:
    owned:
      - name: widgets.example.com
        version: v1
        kind: Widget
        displayName: Widget
        description: A widget.
        resources: [{ name: '', kind: Pod, version: v1 }]
        specDescriptors: &descriptors
          - { path: size, displayName: Size, description: How many., x-descriptors: [count], value: Mw== }
        statusDescriptors: *descriptors
        actionDescriptors: *descriptors
    required: [{ name: gadgets.example.com, version: v1, kind: Gadget }]
  apiservicedefinitions:
    owned:
      - {
          name: readings,
          group: example.com,
          version: v1,
          kind: Reading,
          deploymentName: full,
          containerPort: 8443,
          specDescriptors: *descriptors,
        }
    required: [{ name: pods, group: metrics.k8s.io, version: v1beta1, kind: PodMetrics }]
  webhookdefinitions:
    - type: MutatingAdmissionWebhook
      generateName: mutate.example.com
      admissionReviewVersions: [v1]
      sideEffects: None
      deploymentName: full
      containerPort: 443
      targetPort: https
      webhookPath: /mutate
      rules:
        [
          {
            apiGroups: [example.com],
            apiVersions: [v1],
            resources: [widgets],
            operations: [CREATE],
            scope: '*',
          },
        ]
      failurePolicy: Fail
      matchPolicy: Exact
      objectSelector: { matchLabels: { a: b } }
      timeoutSeconds: 5
      reinvocationPolicy: Never
      conversionCRDs: [widgets.example.com]
  nativeAPIs: [{ group: '', version: v1, kind: Pod }]
  relatedImages: [{ name: operand, image: 'operand:1' }]
  labels: { a: b }
  annotations: { a: b }
  selector: { matchLabels: { a: b } }
  cleanup: { enabled: false }
---
apiVersion: operators.coreos.com/v1
kind: OperatorGroup
metadata: { name: full }
spec:
  targetNamespaces: [default]
  selector: { matchExpressions: [{ key: team, operator: In, values: [payments] }] }
  serviceAccountName: installer
  staticProvidedAPIs: true
  upgradeStrategy: TechPreviewUnsafeFailForward
---
apiVersion: operators.coreos.com/v1alpha2
kind: OperatorGroup
metadata: { name: older }
spec: { targetNamespaces: [default] }
---
apiVersion: operators.coreos.com/v2
kind: OperatorCondition
metadata: { name: full }
spec:
  serviceAccounts: [full]
  deployments: [full]
  conditions:
    - {
        type: Upgradeable,
        status: 'False',
        reason: Migrating,
        message: Busy.,
        lastTransitionTime: '2026-01-01T00:00:00Z',
        observedGeneration: 1,
      }
  overrides: [{ type: Upgradeable, status: 'True', reason: Forced, message: Go on. }]
---
apiVersion: operators.coreos.com/v1
kind: OperatorCondition
metadata: { name: older }
spec: { deployments: [full] }
---
apiVersion: operators.coreos.com/v1
kind: Operator
metadata: { name: full.default }
spec: {}
---
apiVersion: operators.coreos.com/v1
kind: OLMConfig
metadata: { name: cluster }
spec: { features: { disableCopiedCSVs: true, packageServerSyncInterval: 5m } }
