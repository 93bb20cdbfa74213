# Generated from src/api by `npm run crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: operators.operators.coreos.com
spec:
  group: operators.coreos.com
  scope: Cluster
  names:
    kind: Operator
    listKind: OperatorList
    plural: operators
    singular: operator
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
          description: Lists the objects that make up one package in one namespace.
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
              properties: {}
            status:
              type: object
              properties:
                components:
                  type: object
                  properties:
                    labelSelector:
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
                    refs:
                      type: array
                      items:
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
                                reason:
                                  type: string
                                message:
                                  type: string
                                lastUpdateTime:
                                  type: string
                                  format: date-time
                                lastTransitionTime:
                                  type: string
                                  format: date-time
                                type:
                                  type: string
                                status:
                                  type: string
                              required:
                                - type
                                - status
                  required:
                    - labelSelector
