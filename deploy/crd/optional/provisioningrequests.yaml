# For a cluster that does not have Cluster Autoscaler's own definition. Tandem works with either.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: provisioningrequests.autoscaling.x-k8s.io
spec:
  group: autoscaling.x-k8s.io
  scope: Namespaced
  names: {kind: ProvisioningRequest, listKind: ProvisioningRequestList, plural: provisioningrequests, singular: provisioningrequest, shortNames: [provreq, provreqs]}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    additionalPrinterColumns: &columns
    - {name: Provisioned, type: string, jsonPath: '.status.conditions[?(@.type=="Provisioned")].status'}
    - {name: Failed, type: string, jsonPath: '.status.conditions[?(@.type=="Failed")].status'}
    - {name: Message, type: string, jsonPath: '.status.conditions[?(@.type=="Provisioned")].message'}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema: &schema
      openAPIV3Schema:
        description: Asks for room for some pods, all or none, before they are created.
        type: object
        required: [spec]
        properties:
          spec:
            type: object
            required: [podSets, provisioningClassName]
            x-kubernetes-validations:
            - {rule: self == oldSelf, message: the spec cannot be changed}
            properties:
              podSets:
                type: array
                minItems: 1
                maxItems: 32
                items:
                  type: object
                  required: [podTemplateRef, count]
                  properties:
                    podTemplateRef:
                      description: A PodTemplate in the request's namespace.
                      type: object
                      required: [name]
                      properties:
                        name: {type: string, minLength: 1, maxLength: 253}
                    count: {type: integer, format: int32, minimum: 1}
              provisioningClassName:
                description: check-capacity.autoscaling.x-k8s.io, best-effort-atomic-scale-up.autoscaling.x-k8s.io, or another autoscaler's class.
                type: string
                minLength: 1
                maxLength: 253
              parameters:
                type: object
                maxProperties: 100
                additionalProperties: {type: string, maxLength: 255}
          status:
            type: object
            properties:
              provisioningClassDetails:
                type: object
                maxProperties: 64
                additionalProperties: {type: string, maxLength: 32768}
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
  - name: v1beta1
    served: true
    storage: false
    deprecated: true
    subresources: {status: {}}
    additionalPrinterColumns: *columns
    schema: *schema
