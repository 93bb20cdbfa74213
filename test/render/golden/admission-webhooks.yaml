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
    olm.targetNamespaces: home
    operatorframework.io/properties: '{"properties":[{"type":"olm.package","value":{"packageName":"shop","version":"1.0.0"}}]}'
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
      targetPort: 9443
    - name: "8443"
      port: 8443
      targetPort: https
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
    olm.deployment-spec-hash: 7Z19sRKSSPOib5XLuZ0b7iYzQqfQkxCqtgpVFM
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
        olm.targetNamespaces: home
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
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: validating.example.com-4f484cdd
  labels:
    olm.managed: "true"
    operators.coreos.com/shop.home: ""
    olm.owner: shop.v1.0.0
    olm.owner.namespace: home
    olm.owner.kind: ClusterServiceVersion
    olm.webhook-description-generate-name: validating.example.com
    olm.webhook-description-hash: 3ygcDowa5mgDsdEmKfnNa4QPHwhsySL8ZpBP6v
webhooks:
  - name: validating.example.com
    clientConfig:
      service:
        name: shop-service
        namespace: home
        path: /validate
        port: 443
      caBundle: YXV0aG9yaXRpZXM=
    namespaceSelector:
      matchLabels:
        olm.operatorgroup.uid/1234: ""
    rules:
      - apiGroups:
          - shop.example.com
        apiVersions:
          - v2
        operations:
          - CREATE
        resources:
          - widgets
    admissionReviewVersions:
      - v1
    sideEffects: None
    failurePolicy: Fail
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: mutating.example.com-4f484cdd
  labels:
    olm.managed: "true"
    operators.coreos.com/shop.home: ""
    olm.owner: shop.v1.0.0
    olm.owner.namespace: home
    olm.owner.kind: ClusterServiceVersion
    olm.webhook-description-generate-name: mutating.example.com
    olm.webhook-description-hash: R116YmOMjvAAAStG9U0F9aPnqxCHyyTikrl2v
webhooks:
  - name: mutating.example.com
    clientConfig:
      service:
        name: shop-service
        namespace: home
        port: 8443
      caBundle: YXV0aG9yaXRpZXM=
    namespaceSelector:
      matchLabels:
        olm.operatorgroup.uid/1234: ""
    objectSelector:
      matchLabels:
        checked: "yes"
    rules:
      - apiGroups:
          - shop.example.com
        apiVersions:
          - v2
        operations:
          - CREATE
        resources:
          - widgets
    admissionReviewVersions:
      - v1
    sideEffects: None
    matchPolicy: Exact
    timeoutSeconds: 5
    reinvocationPolicy: IfNeeded
