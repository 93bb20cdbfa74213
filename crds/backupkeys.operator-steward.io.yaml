# Generated from src/api by `npm run crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: backupkeys.operator-steward.io
spec:
  group: operator-steward.io
  scope: Cluster
  names:
    kind: BackupKey
    listKind: BackupKeyList
    plural: backupkeys
    singular: backupkey
    categories:
      - steward
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Age
          jsonPath: .metadata.creationTimestamp
          type: date
      schema:
        openAPIV3Schema:
          description: Encrypts backups. Steward creates one with the first backup, and never deletes it.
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
                format:
                  type: integer
                  description: The version of this record.
                  format: int64
                key:
                  type: string
                  pattern: ^[0-9a-f]{64}$
                  description: An AES-256 key, in hexadecimal.
              required:
                - format
                - key
          required:
            - spec
