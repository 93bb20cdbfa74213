# Generated from src/api by `npm run crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: availableoperators.operator-steward.io
spec:
  group: operator-steward.io
  scope: Namespaced
  names:
    kind: AvailableOperator
    listKind: AvailableOperatorList
    plural: availableoperators
    singular: availableoperator
    categories:
      - steward
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Package
          jsonPath: .spec.package
          type: string
        - name: Version
          jsonPath: .spec.version
          type: string
        - name: Installed in
          jsonPath: .spec.installedIn
          type: string
        - name: APIs
          jsonPath: .spec.apis
          priority: 1
          type: string
      schema:
        openAPIV3Schema:
          description: An operator whose scope covers this team's namespace, wherever it is installed. Only Steward writes it.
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
                package:
                  type: string
                version:
                  type: string
                csv:
                  type: string
                installedIn:
                  type: string
                  description: The namespace that the operator runs in.
                apis:
                  type: array
                  items:
                    type: string
              required:
                - version
                - csv
                - installedIn
                - apis
          required:
            - spec
