# For a cluster that does not have Cluster Autoscaler's own definition. Tandem works with either.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: capacityquotas.autoscaling.x-k8s.io
spec:
  group: autoscaling.x-k8s.io
  scope: Cluster
  names: {kind: CapacityQuota, listKind: CapacityQuotaList, plural: capacityquotas, singular: capacityquota, shortNames: [cq]}
  versions:
  - name: v1beta1
    served: true
    storage: true
    subresources: {status: {}}
    additionalPrinterColumns: &columns
    - {name: Limits, type: string, jsonPath: .spec.limits.resources}
    - {name: Used, type: string, jsonPath: .status.used.resources}
    - {name: Valid, type: string, jsonPath: '.status.conditions[?(@.type=="Valid")].status'}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema: &schema
      openAPIV3Schema:
        description: A cap on the summed capacity of some nodes, which no scale-up may pass.
        type: object
        required: [spec]
        properties:
          spec:
            type: object
            required: [limits]
            properties:
              selector:
                description: The nodes that count. Without it, all do.
                type: object
                x-kubernetes-map-type: atomic
                properties:
                  matchLabels: {type: object, additionalProperties: {type: string}}
                  matchExpressions:
                    type: array
                    items:
                      type: object
                      required: [key, operator]
                      properties:
                        key: {type: string}
                        operator: {type: string}
                        values: {type: array, items: {type: string}}
              limits: &amounts
                type: object
                required: [resources]
                properties:
                  resources:
                    description: Whole amounts of nodes, cpu, memory, any other resource of a node, or a GPU type.
                    type: object
                    maxProperties: 20
                    additionalProperties:
                      x-kubernetes-int-or-string: true
                      anyOf: [{type: integer}, {type: string}]
                      minimum: 0
                      pattern: '^[0-9]+(\.[0-9]+)?([KMGTPE]i|[mkMGTPE]|[eE][0-9]{1,2})?$'
          status:
            type: object
            properties:
              used: *amounts
              conditions:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [type]
                items:
                  type: object
                  required: [type, status, reason, message, lastTransitionTime]
                  properties:
                    type: {type: string}
                    status: {type: string, enum: ["True", "False", Unknown]}
                    reason: {type: string}
                    message: {type: string}
                    observedGeneration: {type: integer, format: int64}
                    lastTransitionTime: {type: string, format: date-time}
  - name: v1alpha1
    served: true
    storage: false
    subresources: {status: {}}
    additionalPrinterColumns: *columns
    schema: *schema
