apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: shop.v1.0.0
  namespace: home
  labels:
    olm.managed: "true"
    operators.coreos.com/shop.home: ""
  annotations:
    olm.operatorGroup: group
    olm.operatorNamespace: home
    olm.targetNamespaces: ""
    operatorframework.io/properties: '{"properties":[{"type":"olm.package","value":{"packageName":"shop","version":"1.0.0"}}]}'
---
apiVersion: v1
kind: ServiceAccount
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
metadata:
  name: shop.v1.0.0-shop-1DO3kxuD0CH5UurdLRF8jG0DU5nEqMQ5gZ2L5P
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
  - verbs:
      - get
      - list
      - watch
    apiGroups:
      - ""
    resources:
      - namespaces
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: shop.v1.0.0-shop-1DO3kxuD0CH5UurdLRF8jG0DU5nEqMQ5gZ2L5P
  labels:
    olm.managed: "true"
    operators.coreos.com/shop.home: ""
    olm.owner: shop.v1.0.0
    olm.owner.namespace: home
    olm.owner.kind: ClusterServiceVersion
    olm.permissions.hash: 2lLs3hLBVtLXL9FHbYmNQCwwKyKwTbUF3jSVnL
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: shop.v1.0.0-shop-1DO3kxuD0CH5UurdLRF8jG0DU5nEqMQ5gZ2L5P
subjects:
  - kind: ServiceAccount
    name: shop
    namespace: home
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: shop.v1.0.0-aQuGyotO8EFxCMlxDS4DdcWaeMg9H9oUMBa959
  labels:
    olm.managed: "true"
    operators.coreos.com/shop.home: ""
    olm.owner: shop.v1.0.0
    olm.owner.namespace: home
    olm.owner.kind: ClusterServiceVersion
    olm.permissions.hash: 8PgkbTjJrQI1ScjJUb3DulqYACC8aroYazPBLL
rules:
  - verbs:
      - list
    apiGroups:
      - ""
    resources:
      - nodes
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: shop.v1.0.0-aQuGyotO8EFxCMlxDS4DdcWaeMg9H9oUMBa959
  labels:
    olm.managed: "true"
    operators.coreos.com/shop.home: ""
    olm.owner: shop.v1.0.0
    olm.owner.namespace: home
    olm.owner.kind: ClusterServiceVersion
    olm.permissions.hash: 86Sy9bJJGYzHE7KQEiVddr586UZU8ygNeOPEnO
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: shop.v1.0.0-aQuGyotO8EFxCMlxDS4DdcWaeMg9H9oUMBa959
subjects:
  - kind: ServiceAccount
    name: shop
    namespace: home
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
    olm.managed: "true"
    operators.coreos.com/shop.home: ""
    olm.owner: shop.v1.0.0
    olm.owner.namespace: home
    olm.owner.kind: ClusterServiceVersion
    olm.deployment-spec-hash: 7MOF9OnNLHZlr4VVeWYLjslhoHm8EthOgVARzP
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
        olm.operatorGroup: group
        olm.operatorNamespace: home
        olm.targetNamespaces: ""
        operatorframework.io/properties: '{"properties":[{"type":"olm.package","value":{"packageName":"shop","version":"1.0.0"}}]}'
    spec:
      serviceAccountName: shop
      containers:
        - name: manager
          image: shop:1.0.0
          env:
            - name: OPERATOR_CONDITION_NAME
              value: shop.v1.0.0
  revisionHistoryLimit: 1
