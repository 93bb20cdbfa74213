# Generated from src/api by `npm run crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: olmconfigs.operators.coreos.com
spec:
  group: operators.coreos.com
  scope: Cluster
  names:
    kind: OLMConfig
    listKind: OLMConfigList
    plural: olmconfigs
    singular: olmconfig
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
          description: Settings for the whole cluster.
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
                features:
                  type: object
                  properties:
                    disableCopiedCSVs:
                      type: boolean
                    packageServerSyncInterval:
                      type: string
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
