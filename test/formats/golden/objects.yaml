overrides: b857e3e3d6530769
CustomResourceDefinition.apiextensions.k8s.io widgets.shop.example.com:
  purpose: crd
  wanted:
    - 2035facc4a809807
    - cf94f13a66f919e7
  annotations:
    operatorframework.io/installed-alongside-649c466c66dea06a: home/shop.v1.0.0
  writtenBy:
    operator-steward.io/written-by: shop/1.0.0/f27b84c2a17486c8
ServiceAccount home/shop:
  purpose: account
  wanted:
    - d809f886a0300346
    - 00e975523468a5b2
  ownerReferences:
    - apiVersion: operators.coreos.com/v1alpha1
      kind: ClusterServiceVersion
      name: shop.v1.0.0
      uid: csv-uid
      controller: false
      blockOwnerDeletion: false
  writtenBy:
    operator-steward.io/written-by: shop/1.0.0/a1480a6b314e44a7
Role.rbac.authorization.k8s.io home/shop.v1.0.0-shop-1DO3kxuD0CH5UurdLRF8jG0DU5nEqMQ5gZ2L5P:
  purpose: rights
  wanted:
    - 80bcfcd80d9aa9e8
    - 5b840fc8623a76b0
  ownerReferences:
    - apiVersion: operators.coreos.com/v1alpha1
      kind: ClusterServiceVersion
      name: shop.v1.0.0
      uid: csv-uid
      controller: false
      blockOwnerDeletion: false
  writtenBy:
    operator-steward.io/written-by: shop/1.0.0/830ce60d0efa398f
RoleBinding.rbac.authorization.k8s.io home/shop.v1.0.0-shop-1DO3kxuD0CH5UurdLRF8jG0DU5nEqMQ5gZ2L5P:
  purpose: rights
  wanted:
    - 2d42d2d19e5c8460
    - 2996ca1e4a97eeef
  ownerReferences:
    - apiVersion: operators.coreos.com/v1alpha1
      kind: ClusterServiceVersion
      name: shop.v1.0.0
      uid: csv-uid
      controller: false
      blockOwnerDeletion: false
  writtenBy:
    operator-steward.io/written-by: shop/1.0.0/55d8a7d5282c793c
Role.rbac.authorization.k8s.io apps/shop.v1.0.0-shop-1DO3kxuD0CH5UurdLRF8jG0DU5nEqMQ5gZ2L5P:
  purpose: rights
  wanted:
    - 87088aec5d4e8552
    - ca4ee99cda64c97e
  annotations:
    operatorframework.io/installed-alongside-649c466c66dea06a: home/shop.v1.0.0
  writtenBy:
    operator-steward.io/written-by: shop/1.0.0/830ce60d0efa398f
RoleBinding.rbac.authorization.k8s.io apps/shop.v1.0.0-shop-1DO3kxuD0CH5UurdLRF8jG0DU5nEqMQ5gZ2L5P:
  purpose: rights
  wanted:
    - c027ad8400534fd3
    - 58afa3cc893ec407
  annotations:
    operatorframework.io/installed-alongside-649c466c66dea06a: home/shop.v1.0.0
  writtenBy:
    operator-steward.io/written-by: shop/1.0.0/55d8a7d5282c793c
ClusterRole.rbac.authorization.k8s.io shop.v1.0.0-aQuGyotO8EFxCMlxDS4DdcWaeMg9H9oUMBa959:
  purpose: rights
  wanted:
    - b3db0ecc18267120
    - d760e927ab2e0039
  annotations:
    operatorframework.io/installed-alongside-649c466c66dea06a: home/shop.v1.0.0
  writtenBy:
    operator-steward.io/written-by: shop/1.0.0/2af0563998b198a4
ClusterRoleBinding.rbac.authorization.k8s.io shop.v1.0.0-aQuGyotO8EFxCMlxDS4DdcWaeMg9H9oUMBa959:
  purpose: rights
  wanted:
    - 694054ecaec9ff21
    - 82fcd3fa74c8c340
  annotations:
    operatorframework.io/installed-alongside-649c466c66dea06a: home/shop.v1.0.0
  writtenBy:
    operator-steward.io/written-by: shop/1.0.0/3d259d8716107696
ClusterRole.rbac.authorization.k8s.io reader:
  purpose: shipped
  wanted:
    - 7faab2e6593035ac
    - fb4352e39755308f
  annotations:
    operatorframework.io/installed-alongside-649c466c66dea06a: home/shop.v1.0.0
  writtenBy:
    operator-steward.io/written-by: shop/1.0.0/787d898daa8b1d99
ConfigMap home/settings:
  purpose: shipped
  wanted:
    - f889a590f0790142
    - bfdc8d39aa98d7ae
  ownerReferences:
    - apiVersion: operators.coreos.com/v1alpha1
      kind: ClusterServiceVersion
      name: shop.v1.0.0
      uid: csv-uid
      controller: false
      blockOwnerDeletion: false
  writtenBy:
    operator-steward.io/written-by: shop/1.0.0/ee5dc2ba3d3bcbb1
OperatorCondition.operators.coreos.com home/shop.v1.0.0:
  purpose: condition
  wanted:
    - 6325616bdc2517d4
    - 7881c317b0191395
  ownerReferences:
    - apiVersion: operators.coreos.com/v1alpha1
      kind: ClusterServiceVersion
      name: shop.v1.0.0
      uid: csv-uid
      controller: false
      blockOwnerDeletion: false
  writtenBy:
    operator-steward.io/written-by: shop/1.0.0/f82b24a80d96399a
Role.rbac.authorization.k8s.io home/shop.v1.0.0:
  purpose: condition
  wanted:
    - 3bc30fd01d61eb59
    - 2c30adbc59442093
  ownerReferences:
    - apiVersion: operators.coreos.com/v1alpha1
      kind: ClusterServiceVersion
      name: shop.v1.0.0
      uid: csv-uid
      controller: false
      blockOwnerDeletion: false
  writtenBy:
    operator-steward.io/written-by: shop/1.0.0/9a0803d908332ebc
RoleBinding.rbac.authorization.k8s.io home/shop.v1.0.0:
  purpose: condition
  wanted:
    - 551dd208258ba2b3
    - 9db49f6119ad4499
  ownerReferences:
    - apiVersion: operators.coreos.com/v1alpha1
      kind: ClusterServiceVersion
      name: shop.v1.0.0
      uid: csv-uid
      controller: false
      blockOwnerDeletion: false
  writtenBy:
    operator-steward.io/written-by: shop/1.0.0/98b0580d0b0aa4fe
Service home/shop-service:
  purpose: service
  wanted:
    - bb480ba743a68b38
    - 2aa196c8726e75b7
  ownerReferences:
    - apiVersion: operators.coreos.com/v1alpha1
      kind: ClusterServiceVersion
      name: shop.v1.0.0
      uid: csv-uid
      controller: false
      blockOwnerDeletion: false
  writtenBy:
    operator-steward.io/written-by: shop/1.0.0/6353d9209f596f67
Secret home/shop-service-cert:
  purpose: certificate
  wanted:
    - 7e9aba8b44ff66fa
    - 2d87a3e8011cbebc
  ownerReferences:
    - apiVersion: operators.coreos.com/v1alpha1
      kind: ClusterServiceVersion
      name: shop.v1.0.0
      uid: csv-uid
      controller: false
      blockOwnerDeletion: false
  writtenBy:
    operator-steward.io/written-by: shop/1.0.0/3c6dde8364bf3de3
Role.rbac.authorization.k8s.io home/shop-service-cert:
  purpose: rights
  wanted:
    - c4b37cfd76f1988c
    - 1074f536860c2822
  ownerReferences:
    - apiVersion: operators.coreos.com/v1alpha1
      kind: ClusterServiceVersion
      name: shop.v1.0.0
      uid: csv-uid
      controller: false
      blockOwnerDeletion: false
  writtenBy:
    operator-steward.io/written-by: shop/1.0.0/d17daed388e22bca
RoleBinding.rbac.authorization.k8s.io home/shop-service-cert:
  purpose: rights
  wanted:
    - d39083fd305f9229
    - d546fc4987043cdd
  ownerReferences:
    - apiVersion: operators.coreos.com/v1alpha1
      kind: ClusterServiceVersion
      name: shop.v1.0.0
      uid: csv-uid
      controller: false
      blockOwnerDeletion: false
  writtenBy:
    operator-steward.io/written-by: shop/1.0.0/993a2dda8946e4b7
ClusterRoleBinding.rbac.authorization.k8s.io shop-service-system:auth-delegator:
  purpose: rights
  wanted:
    - 1a85d8db72448282
    - e0b4f95e34937d16
  annotations:
    operatorframework.io/installed-alongside-649c466c66dea06a: home/shop.v1.0.0
  writtenBy:
    operator-steward.io/written-by: shop/1.0.0/4640038b8b19cb7e
RoleBinding.rbac.authorization.k8s.io kube-system/shop-service-auth-reader:
  purpose: rights
  wanted:
    - da502d96b6ca0a1b
    - 3c50c797c96e05ec
  annotations:
    operatorframework.io/installed-alongside-649c466c66dea06a: home/shop.v1.0.0
  writtenBy:
    operator-steward.io/written-by: shop/1.0.0/f94d204d6475ba0b
Deployment.apps home/shop:
  purpose: workload
  wanted:
    - 4d6fa4e4edcdcc69
    - 52fd8cf0f20c6c3f
  ownerReferences:
    - apiVersion: operators.coreos.com/v1alpha1
      kind: ClusterServiceVersion
      name: shop.v1.0.0
      uid: csv-uid
      controller: false
      blockOwnerDeletion: false
  writtenBy:
    operator-steward.io/written-by: shop/1.0.0/4fa283a523af495d
ClusterRole.rbac.authorization.k8s.io widgets.shop.example.com-v1-admin:
  purpose: userRole
  wanted:
    - 5cc3611763341f69
    - 2da062a0f585340e
  annotations:
    operatorframework.io/installed-alongside-649c466c66dea06a: home/shop.v1.0.0
  writtenBy:
    operator-steward.io/written-by: shop/1.0.0/2c3101064cf0a6b2
ClusterRole.rbac.authorization.k8s.io widgets.shop.example.com-v1-edit:
  purpose: userRole
  wanted:
    - 7d49dc6862f7bace
    - bed9a1747202dc00
  annotations:
    operatorframework.io/installed-alongside-649c466c66dea06a: home/shop.v1.0.0
  writtenBy:
    operator-steward.io/written-by: shop/1.0.0/274f8c1846d3d441
ClusterRole.rbac.authorization.k8s.io widgets.shop.example.com-v1-view:
  purpose: userRole
  wanted:
    - 1fb042f3a3983358
    - d8b00652d8c9d995
  annotations:
    operatorframework.io/installed-alongside-649c466c66dea06a: home/shop.v1.0.0
  writtenBy:
    operator-steward.io/written-by: shop/1.0.0/2d36ab677acaaaf1
ClusterRole.rbac.authorization.k8s.io widgets.shop.example.com-v1-crdview:
  purpose: userRole
  wanted:
    - 30a2cf116e1aec13
    - 44121b88715830a1
  annotations:
    operatorframework.io/installed-alongside-649c466c66dea06a: home/shop.v1.0.0
  writtenBy:
    operator-steward.io/written-by: shop/1.0.0/75911d1eeee8a5b8
ValidatingWebhookConfiguration.admissionregistration.k8s.io validating.example.com-4f484cdd:
  purpose: registration
  wanted:
    - 24b22e71f841afcd
    - 6ca70a38d77a078d
  annotations:
    operatorframework.io/installed-alongside-649c466c66dea06a: home/shop.v1.0.0
  writtenBy:
    operator-steward.io/written-by: shop/1.0.0/f4b9a4dd4d4fa2d1
