# Generated from src/api by `npm run crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: operatorconditions.operators.coreos.com
spec:
  group: operators.coreos.com
  scope: Namespaced
  names:
    kind: OperatorCondition
    listKind: OperatorConditionList
    plural: operatorconditions
    singular: operatorcondition
    shortNames:
      - condition
    categories:
      - olm
  versions:
    - name: v2
      served: true
      storage: true
      subresources:
        status: {}
      schema:
        openAPIV3Schema:
          description: Lets a running operator say whether it can be upgraded.
          type: object
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              properties:
                serviceAccounts:
                  type: array
                  items:
                    type: string
                deployments:
                  type: array
                  items:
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
                  description: Written by the operator.
                overrides:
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
                  description: Written by an admin. They win over the operator's own conditions.
            status:
              type: object
              properties:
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
    - name: v1
      served: true
      storage: false
      subresources:
        status: {}
      schema:
        openAPIV3Schema:
          description: Lets a running operator say whether it can be upgraded.
          type: object
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              properties:
                serviceAccounts:
                  type: array
                  items:
                    type: string
                deployments:
                  type: array
                  items:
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
                  description: Written by the operator.
                overrides:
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
                  description: Written by an admin. They win over the operator's own conditions.
            status:
              type: object
              properties:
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
