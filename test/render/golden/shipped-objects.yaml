apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: shop.v1.0.0
  namespace: home
  labels:
    olm.managed: "true"
    operators.coreos.com/shop.home: ""
  annotations:
    capabilities: Basic Install
    olm.operatorGroup: group
    olm.operatorNamespace: home
    olm.targetNamespaces: home
    operatorframework.io/properties: '{"properties":[{"type":"olm.package","value":{"packageName":"shop","version":"1.0.0"}}]}'
---
apiVersion: v1
kind: ServiceAccount
imagePullSecrets:
  - name: registry
metadata:
  name: shop
  namespace: home
  labels:
    olm.managed: "true"
    operators.coreos.com/shop.home: ""
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: shop.v1.0.0-shop-1DO3kxuD0CH5UurdLRF8jG0DU5nEqMQ5gZ2L5P
  namespace: home
  labels:
    olm.managed: "true"
    operators.coreos.com/shop.home: ""
    olm.owner: shop.v1.0.0
    olm.owner.namespace: home
    olm.owner.kind: ClusterServiceVersion
    olm.permissions.hash: 9b1l66XdBkgGyRsF8UTT7cJseCinXJQF3swGUU
rules:
  - verbs:
      - get
    apiGroups:
      - ""
    resources:
      - configmaps
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: shop.v1.0.0-shop-1DO3kxuD0CH5UurdLRF8jG0DU5nEqMQ5gZ2L5P
  namespace: home
  labels:
    olm.managed: "true"
    operators.coreos.com/shop.home: ""
    olm.owner: shop.v1.0.0
    olm.owner.namespace: home
    olm.owner.kind: ClusterServiceVersion
    olm.permissions.hash: 2lLs3hLBVtLXL9FHbYmNQCwwKyKwTbUF3jSVnL
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: shop.v1.0.0-shop-1DO3kxuD0CH5UurdLRF8jG0DU5nEqMQ5gZ2L5P
subjects:
  - kind: ServiceAccount
    name: shop
    namespace: home
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
rules:
  - apiGroups:
      - ""
    resources:
      - pods
    verbs:
      - get
metadata:
  name: reader
  labels:
    olm.managed: "true"
    operators.coreos.com/shop.home: ""
    olm.owner: shop.v1.0.0
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: reader
subjects:
  - kind: ServiceAccount
    name: shop
    namespace: home
metadata:
  name: reader
  labels:
    olm.managed: "true"
    operators.coreos.com/shop.home: ""
    olm.owner: shop.v1.0.0
---
apiVersion: v1
kind: ConfigMap
data:
  debug: "on"
metadata:
  name: settings
  namespace: home
  labels:
    olm.managed: "true"
    operators.coreos.com/shop.home: ""
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
value: 1000
metadata:
  name: urgent
  labels:
    olm.managed: "true"
    operators.coreos.com/shop.home: ""
    olm.owner: shop.v1.0.0
---
apiVersion: v1
kind: Secret
metadata:
  name: token
  namespace: home
  labels:
    olm.managed: "true"
    operators.coreos.com/shop.home: ""
data:
  token: cGxhaW4=
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
spec:
  selector: {}
metadata:
  name: metrics
  namespace: home
  labels:
    olm.managed: "true"
    operators.coreos.com/shop.home: ""
---
apiVersion: operators.coreos.com/v2
kind: OperatorCondition
metadata:
  name: shop.v1.0.0
  namespace: home
  labels:
    olm.managed: "true"
    operators.coreos.com/shop.home: ""
spec:
  serviceAccounts:
    - shop
  deployments:
    - shop
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: shop.v1.0.0
  namespace: home
  labels:
    olm.managed: "true"
rules:
  - verbs:
      - get
      - update
      - patch
    apiGroups:
      - operators.coreos.com
    resources:
      - operatorconditions
    resourceNames:
      - shop.v1.0.0
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: shop.v1.0.0
  namespace: home
  labels:
    olm.managed: "true"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: shop.v1.0.0
subjects:
  - kind: ServiceAccount
    name: shop
    namespace: home
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
  namespace: home
  labels:
    tier: control
    olm.managed: "true"
    operators.coreos.com/shop.home: ""
    olm.owner: shop.v1.0.0
    olm.owner.namespace: home
    olm.owner.kind: ClusterServiceVersion
    olm.deployment-spec-hash: 7fRRyCoYhbfY429y9O6Ww1N3u3lENKZ1aB0OOt
spec:
  replicas: 1
  selector:
    matchLabels:
      app: shop
  template:
    metadata:
      labels:
        app: shop
      annotations:
        capabilities: Basic Install
        olm.operatorGroup: group
        olm.operatorNamespace: home
        olm.targetNamespaces: home
        operatorframework.io/properties: '{"properties":[{"type":"olm.package","value":{"packageName":"shop","version":"1.0.0"}}]}'
    spec:
      serviceAccountName: shop
      containers:
        - name: manager
          image: shop:1
          env:
            - name: OPERATOR_CONDITION_NAME
              value: shop.v1.0.0
  revisionHistoryLimit: 1
