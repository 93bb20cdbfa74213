# Generated from src/api by `npm run crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: operatorgroups.operators.coreos.com
spec:
  group: operators.coreos.com
  scope: Namespaced
  names:
    kind: OperatorGroup
    listKind: OperatorGroupList
    plural: operatorgroups
    singular: operatorgroup
    shortNames:
      - og
    categories:
      - olm
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      schema:
        openAPIV3Schema:
          description: Says which namespaces the operators of this namespace watch and have permissions in.
          type: object
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              default:
                upgradeStrategy: Default
              type: object
              properties:
                targetNamespaces:
                  type: array
                  items:
                    type: string
                  x-kubernetes-list-type: set
                  description: The namespaces that the operators watch. Wins over selector.
                selector:
                  type: object
                  properties:
                    matchLabels:
                      type: object
                      additionalProperties:
                        type: string
                    matchExpressions:
                      type: array
                      items:
                        type: object
                        properties:
                          key:
                            type: string
                          operator:
                            type: string
                          values:
                            type: array
                            items:
                              type: string
                        required:
                          - key
                          - operator
                  description: Picks the targets by label. With neither field, all namespaces are targets.
                serviceAccountName:
                  type: string
                  description: Installs are written as this ServiceAccount, and so within its permissions.
                staticProvidedAPIs:
                  type: boolean
                  description: The olm.providedAPIs annotation is never changed.
                upgradeStrategy:
                  default: Default
                  type: string
                  enum:
                    - Default
                    - TechPreviewUnsafeFailForward
            status:
              default:
                observedGeneration: -1
              type: object
              properties:
                namespaces:
                  type: array
                  items:
                    type: string
                  x-kubernetes-list-type: set
                  description: The targets. A single empty name stands for all namespaces.
                serviceAccountRef:
                  type: object
                  properties:
                    apiVersion:
                      type: string
                    kind:
                      type: string
                    name:
                      type: string
                    namespace:
                      type: string
                    uid:
                      type: string
                    resourceVersion:
                      type: string
                    fieldPath:
                      type: string
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                      reason:
                        type: string
                      message:
                        type: string
                      lastTransitionTime:
                        type: string
                        format: date-time
                      observedGeneration:
                        type: integer
                        format: int64
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
                observedGeneration:
                  type: integer
                  format: int64
                lastUpdated:
                  type: string
                  format: date-time
    - name: v1alpha2
      served: true
      storage: false
      subresources:
        status: {}
      schema:
        openAPIV3Schema:
          description: Says which namespaces the operators of this namespace watch and have permissions in.
          type: object
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              default:
                upgradeStrategy: Default
              type: object
              properties:
                targetNamespaces:
                  type: array
                  items:
                    type: string
                  x-kubernetes-list-type: set
                  description: The namespaces that the operators watch. Wins over selector.
                selector:
                  type: object
                  properties:
                    matchLabels:
                      type: object
                      additionalProperties:
                        type: string
                    matchExpressions:
                      type: array
                      items:
                        type: object
                        properties:
                          key:
                            type: string
                          operator:
                            type: string
                          values:
                            type: array
                            items:
                              type: string
                        required:
                          - key
                          - operator
                  description: Picks the targets by label. With neither field, all namespaces are targets.
                serviceAccountName:
                  type: string
                  description: Installs are written as this ServiceAccount, and so within its permissions.
                staticProvidedAPIs:
                  type: boolean
                  description: The olm.providedAPIs annotation is never changed.
                upgradeStrategy:
                  default: Default
                  type: string
                  enum:
                    - Default
                    - TechPreviewUnsafeFailForward
            status:
              default:
                observedGeneration: -1
              type: object
              properties:
                namespaces:
                  type: array
                  items:
                    type: string
                  x-kubernetes-list-type: set
                  description: The targets. A single empty name stands for all namespaces.
                serviceAccountRef:
                  type: object
                  properties:
                    apiVersion:
                      type: string
                    kind:
                      type: string
                    name:
                      type: string
                    namespace:
                      type: string
                    uid:
                      type: string
                    resourceVersion:
                      type: string
                    fieldPath:
                      type: string
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                      reason:
                        type: string
                      message:
                        type: string
                      lastTransitionTime:
                        type: string
                        format: date-time
                      observedGeneration:
                        type: integer
                        format: int64
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
                observedGeneration:
                  type: integer
                  format: int64
                lastUpdated:
                  type: string
                  format: date-time
