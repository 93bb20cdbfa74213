- apiVersion: operator-steward.io/v1alpha1
  kind: OperatorRevision
  metadata:
    name: home.shop.v1.0.0-4e18b86a
  spec:
    origin:
      package: shop
      channel: Stable_1.x
      catalog:
        name: samples
        namespace: olm
      digest: sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
    state: Planned
    plan: install-1
    inventory: '{"entries":[{"apiVersion":"v1","fingerprint":"b","kind":"ConfigMap","metadata":{"name":"settings"},"purpose":"shipped","wanted":"a"}],"overrides":{"config":{"env":[{"name":"LEVEL","value":"debug"}]}},"steps":{"occasion":"upgrade","run":"r"}}'
    format: 1
    namespace: home
    csv: shop.v1.0.0
    csvUid: csv-uid
    version: 1.0.0
    sequence: 1
- apiVersion: v1
  kind: Secret
  metadata:
    name: steward-bundle-0123456789abcdef0123456789abcdef-0
    namespace: olm
    labels:
      operator-steward.io/archive: "true"
    annotations:
      operator-steward.io/digest: sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
      operator-steward.io/parts: "1"
      operator-steward.io/namespace-uid: namespace-uid
  type: operator-steward.io/bundle.v1
  immutable: true
  data:
    manifests.json.gz: "[]"
- apiVersion: v1
  kind: Secret
  metadata:
    name: steward-generated-75b6cd1103ed483c
    namespace: olm
    ownerReferences:
      - apiVersion: operator-steward.io/v1alpha1
        kind: OperatorRevision
        name: home.shop.v1.0.0-4e18b86a
        uid: ""
        controller: false
        blockOwnerDeletion: false
  type: operator-steward.io/generated.v1
  data:
    values.json: eyJwYXNzd29yZCI6InNlY3JldCJ9
- apiVersion: operators.coreos.com/v1alpha1
  kind: InstallPlan
  metadata:
    name: install-2d558a44
    namespace: home
    labels:
      operators.coreos.com/shop.home: ""
    annotations:
      operator-steward.io/intent: '{"format":1,"bundles":[{"name":"shop.v1.0.0","package":"shop","channel":"Stable_1.x","catalog":{"name":"samples","namespace":"olm"},"digest":"sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef","subscriptions":["shop"],"after":[]}],"owners":["subscription-uid"]}'
    ownerReferences:
      - apiVersion: operators.coreos.com/v1alpha1
        kind: Subscription
        name: shop
        uid: subscription-uid
        controller: false
        blockOwnerDeletion: false
  spec:
    clusterServiceVersionNames:
      - shop.v1.0.0
    approval: Manual
    approved: false
    generation: 1
- apiVersion: operators.coreos.com/v1alpha1
  kind: Subscription
  metadata:
    name: shop-stable-1.x-samples-olm
    namespace: home
    labels:
      olm.managed: "true"
      operators.coreos.com/shop.home: ""
    annotations:
      olm.generated-by: install-2d558a44
  spec:
    name: shop
    channel: Stable_1.x
    source: samples
    sourceNamespace: olm
    startingCSV: shop.v1.0.0
    installPlanApproval: Automatic
