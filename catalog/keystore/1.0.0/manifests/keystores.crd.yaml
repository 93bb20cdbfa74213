apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: keystores.keystore.example.com
spec:
  group: keystore.example.com
  scope: Namespaced
  names:
    kind: Keystore
    listKind: KeystoreList
    plural: keystores
    singular: keystore
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Members
          type: integer
          jsonPath: .spec.members
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          description: A replicated key-value store.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              properties:
                members:
                  description: The size of the quorum.
                  type: integer
                  enum: [1, 3, 5, 7]
                  default: 3
                storage:
                  description: The size of each member's volume.
                  type: string
                  pattern: ^[1-9][0-9]*[MGT]i$
                  default: 1Gi
            status:
              type: object
              properties:
                readyMembers:
                  description: How many members serve requests.
                  type: integer
                leader:
                  description: The pod that leads the quorum.
                  type: string
