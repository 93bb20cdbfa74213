apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: storefronts.storefront.example.com
spec:
  group: storefront.example.com
  scope: Namespaced
  names:
    kind: Storefront
    listKind: StorefrontList
    plural: storefronts
    singular: storefront
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Hostname
          type: string
          jsonPath: .spec.hostname
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          description: A web shop, with its own database and monitoring.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [hostname]
              properties:
                hostname:
                  description: The name that customers visit.
                  type: string
                  maxLength: 253
                replicas:
                  description: How many web servers to run.
                  type: integer
                  minimum: 0
                  default: 2
            status:
              type: object
              properties:
                readyReplicas:
                  description: How many web servers take requests.
                  type: integer
