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
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
spec:
  group: shop.example.com
  scope: Namespaced
  names:
    kind: Widget
    plural: widgets
  versions:
    - name: v1
      served: true
      storage: false
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties: {}
    - name: v2
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties: {}
  conversion:
    strategy: Webhook
    webhook:
      clientConfig:
        service:
          name: shop-service
          namespace: home
          path: /
          port: 443
        caBundle: YXV0aG9yaXRpZXM=
      conversionReviewVersions:
        - v1
metadata:
  name: widgets.shop.example.com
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
    - default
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
    name: default
    namespace: home
---
apiVersion: v1
kind: Service
metadata:
  name: shop-service
  namespace: home
  labels:
    olm.managed: "true"
    operators.coreos.com/shop.home: ""
spec:
  ports:
    - name: "443"
      port: 443
      targetPort: 443
  selector:
    app: shop
---
apiVersion: v1
kind: Secret
metadata:
  name: shop-service-cert
  namespace: home
  labels:
    olm.managed: "true"
    operators.coreos.com/shop.home: ""
  annotations:
    olmcahash: 8f76fd501bb68ef71f4e276bc28f29bce1003b0c2c9d9478de81b5bfc0cde1e9
type: kubernetes.io/tls
data:
  tls.crt: Y2VydGlmaWNhdGU=
  tls.key: a2V5
  olmCAKey: YXV0aG9yaXR5
  trusted.crt: YXV0aG9yaXRpZXM=
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: shop-service-cert
  namespace: home
  labels:
    olm.managed: "true"
    operators.coreos.com/shop.home: ""
rules:
  - verbs:
      - get
    apiGroups:
      - ""
    resources:
      - secrets
    resourceNames:
      - shop-service-cert
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: shop-service-cert
  namespace: home
  labels:
    olm.managed: "true"
    operators.coreos.com/shop.home: ""
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: shop-service-cert
subjects:
  - kind: ServiceAccount
    name: shop
    namespace: home
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: shop-service-system:auth-delegator
  labels:
    olm.managed: "true"
    operators.coreos.com/shop.home: ""
    olm.owner: shop.v1.0.0
    olm.owner.namespace: home
    olm.owner.kind: ClusterServiceVersion
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: system:auth-delegator
subjects:
  - kind: ServiceAccount
    name: shop
    namespace: home
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: shop-service-auth-reader
  namespace: kube-system
  labels:
    olm.managed: "true"
    operators.coreos.com/shop.home: ""
    olm.owner: shop.v1.0.0
    olm.owner.namespace: home
    olm.owner.kind: ClusterServiceVersion
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: extension-apiserver-authentication-reader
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
    olm.deployment-spec-hash: bmFrN1cVCv7I0r7AqX6DZaG2d2AQwlwutLALgj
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
        olmcahash: 8f76fd501bb68ef71f4e276bc28f29bce1003b0c2c9d9478de81b5bfc0cde1e9
    spec:
      serviceAccountName: shop
      containers:
        - name: manager
          image: shop:1.0.0
          volumeMounts:
            - name: apiservice-cert
              mountPath: /apiserver.local.config/certificates
            - name: webhook-cert
              mountPath: /tmp/k8s-webhook-server/serving-certs
          env:
            - name: OPERATOR_CONDITION_NAME
              value: shop.v1.0.0
      volumes:
        - name: apiservice-cert
          secret:
            secretName: shop-service-cert
            items:
              - key: tls.crt
                path: apiserver.crt
              - key: tls.key
                path: apiserver.key
        - name: webhook-cert
          secret:
            secretName: shop-service-cert
            items:
              - key: tls.crt
                path: tls.crt
              - key: tls.key
                path: tls.key
  revisionHistoryLimit: 1
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: widgets.shop.example.com-v2-admin
  labels:
    olm.managed: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    olm.opgroup.permissions/aggregate-to-16c080b279d520da-admin: "true"
rules:
  - verbs:
      - "*"
    apiGroups:
      - shop.example.com
    resources:
      - widgets
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: widgets.shop.example.com-v2-edit
  labels:
    olm.managed: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    olm.opgroup.permissions/aggregate-to-16c080b279d520da-edit: "true"
rules:
  - verbs:
      - create
      - update
      - patch
      - delete
    apiGroups:
      - shop.example.com
    resources:
      - widgets
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: widgets.shop.example.com-v2-view
  labels:
    olm.managed: "true"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    olm.opgroup.permissions/aggregate-to-16c080b279d520da-view: "true"
rules:
  - verbs:
      - get
      - list
      - watch
    apiGroups:
      - shop.example.com
    resources:
      - widgets
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: widgets.shop.example.com-v2-crdview
  labels:
    olm.managed: "true"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    olm.opgroup.permissions/aggregate-to-16c080b279d520da-view: "true"
rules:
  - verbs:
      - get
    apiGroups:
      - apiextensions.k8s.io
    resources:
      - customresourcedefinitions
    resourceNames:
      - widgets.shop.example.com
