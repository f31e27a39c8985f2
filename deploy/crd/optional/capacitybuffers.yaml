# For a cluster that does not have Cluster Autoscaler's own definition. Tandem works with either.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: capacitybuffers.autoscaling.x-k8s.io
spec:
  group: autoscaling.x-k8s.io
  scope: Namespaced
  names: {kind: CapacityBuffer, listKind: CapacityBufferList, plural: capacitybuffers, singular: capacitybuffer, shortNames: [cb]}
  versions:
  - name: v1beta1
    served: true
    storage: true
    subresources: {status: {}}
    additionalPrinterColumns: &columns
    - {name: Replicas, type: integer, jsonPath: .status.replicas}
    - {name: State, type: string, jsonPath: '.status.conditions[?(@.type=="Provisioning")].message'}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema: &schema
      openAPIV3Schema:
        description: Spare room for some pods, which the autoscaler buys, keeps and refills.
        type: object
        required: [spec]
        properties:
          spec:
            type: object
            x-kubernetes-validations:
            - {rule: 'has(self.podTemplateRef) != has(self.scalableRef)', message: give exactly one of podTemplateRef and scalableRef}
            - {rule: 'has(self.replicas) || has(self.limits) || has(self.percentage) && has(self.scalableRef)', message: 'give replicas, limits, or a percentage of a scalableRef'}
            properties:
              provisioningStrategy:
                description: Tandem serves the default, and leaves a buffer of any other strategy alone.
                type: string
                default: buffer.x-k8s.io/active-capacity
              podTemplateRef: &template
                description: A PodTemplate in the same namespace, which gives the pods' shape.
                type: object
                required: [name]
                properties:
                  name: {type: string, minLength: 1}
              scalableRef:
                description: A workload in the same namespace, whose next pod gives the shape.
                type: object
                required: [kind, name]
                properties:
                  apiGroup: {type: string}
                  kind: {type: string, minLength: 1}
                  name: {type: string, minLength: 1}
              replicas:
                description: A number of pods. With a percentage, the larger of the two holds.
                type: integer
                format: int32
                minimum: 0
              percentage:
                description: A share of the workload's replicas, rounded up.
                type: integer
                format: int32
                minimum: 0
              limits:
                description: A cap on the pods' summed requests. Alone, it gives as many pods as fit.
                type: object
                additionalProperties:
                  x-kubernetes-int-or-string: true
                  anyOf: [{type: integer}, {type: string}]
                  minimum: 0
                  pattern: '^[0-9]+(\.[0-9]+)?([KMGTPE]i|[mkMGTPE]|[eE][0-9]{1,2})?$'
          status:
            type: object
            properties:
              podTemplateRef: *template
              podTemplateGeneration: {type: integer, format: int64}
              replicas: {type: integer, format: int32}
              provisioningStrategy: {type: string}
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
