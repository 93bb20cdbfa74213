apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: monitors.lookout.example.com
spec:
  group: lookout.example.com
  scope: Namespaced
  names:
    kind: Monitor
    listKind: MonitorList
    plural: monitors
    singular: monitor
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Interval
          type: string
          jsonPath: .spec.interval
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          description: Scrapes metrics from the Services that match a selector.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [selector]
              properties:
                selector:
                  description: The labels of the Services to scrape.
                  type: object
                  additionalProperties:
                    type: string
                interval:
                  description: The time between scrapes.
                  type: string
                  pattern: ^[1-9][0-9]*[smhd]$
                  default: 30s
                retention:
                  description: How long samples are kept.
                  type: string
                  pattern: ^[1-9][0-9]*[smhd]$
                  default: 15d
            status:
              type: object
              properties:
                targets:
                  description: How many endpoints are being scraped.
                  type: integer
