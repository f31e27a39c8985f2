apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workloadautoscalers.tandem.autoscaling
spec:
  group: tandem.autoscaling
  scope: Namespaced
  names:
    kind: WorkloadAutoscaler
    listKind: WorkloadAutoscalerList
    plural: workloadautoscalers
    singular: workloadautoscaler
    shortNames: [wla]
    categories: [all]
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - {name: Kind, type: string, jsonPath: .spec.scaleTargetRef.kind}
    - {name: Target, type: string, jsonPath: .spec.scaleTargetRef.name}
    - {name: Min, type: integer, jsonPath: .spec.minReplicas}
    - {name: Max, type: integer, jsonPath: .spec.maxReplicas}
    - {name: Replicas, type: integer, jsonPath: .status.currentReplicas}
    - {name: Desired, type: integer, jsonPath: .status.desiredReplicas}
    - {name: State, type: string, jsonPath: '.status.conditions[?(@.type=="ScalingActive")].reason'}
    - {name: Fallback, type: string, priority: 1, jsonPath: '.status.conditions[?(@.type=="ExternalMetricFallbackActive")].status'}
    - {name: Last scale, type: date, priority: 1, jsonPath: .status.lastScaleTime}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        description: >-
          WorkloadAutoscaler is an autoscaling/v2 HorizontalPodAutoscaler that Tandem always drives,
          with pod selection by owner, fallbacks for external metrics and utilization of the template's requests.
        type: object
        required: [spec]
        properties:
          apiVersion: {type: string}
          kind: {type: string}
          metadata: {type: object}
          spec:
            type: object
            required: [scaleTargetRef, maxReplicas]
            x-kubernetes-validations:
            - rule: self.minReplicas <= self.maxReplicas
              message: minReplicas must not exceed maxReplicas
            - rule: self.minReplicas > 0 || (has(self.metrics) && self.metrics.exists(m, m.type in ['Object', 'External']))
              message: minReplicas can be 0 only with an Object or External metric, which can wake the workload
            properties:
              scaleTargetRef: &reference
                description: An object in the autoscaler's namespace.
                type: object
                required: [kind, name]
                properties:
                  apiVersion: {type: string, pattern: '^[^/]*(/[^/]*)?$'}
                  kind: &segment {type: string, pattern: '^[^/%]+$'}
                  name: *segment
              minReplicas: {type: integer, format: int32, minimum: 0, default: 1, description: The fewest replicas.}
              maxReplicas: {type: integer, format: int32, minimum: 1, description: The most replicas.}
              selectionStrategy:
                description: >-
                  Which pods count: all that the target's selector matches, or only those among them that the target owns.
                type: string
                enum: [LabelSelector, OwnerReference]
                default: LabelSelector
              utilizationBase:
                description: >-
                  Whose requests a Utilization target divides by: each pod's, or those of the workload's
                  template, which a VerticalPodAutoscaler does not change.
                type: string
                enum: [Pod, Template]
                default: Pod
              metrics:
                description: The metrics to scale on; the one that asks for most replicas wins. Without any, CPU at 80%.
                type: array
                maxItems: 64
                x-kubernetes-list-type: atomic
                items:
                  type: object
                  required: [type]
                  x-kubernetes-validations:
                  - rule: >-
                      has(self.resource) == (self.type == 'Resource') &&
                      has(self.containerResource) == (self.type == 'ContainerResource') &&
                      has(self.pods) == (self.type == 'Pods') &&
                      has(self.object) == (self.type == 'Object') &&
                      has(self.external) == (self.type == 'External')
                    message: exactly the field that type names must be set
                  properties:
                    type: {type: string, enum: [Resource, ContainerResource, Pods, Object, External]}
                    resource:
                      description: The pods' use of CPU or memory.
                      type: object
                      required: [name, target]
                      properties:
                        name: *segment
                        target: &usageTarget
                          type: object
                          required: [type]
                          oneOf: [{required: [averageUtilization]}, {required: [averageValue]}]
                          properties: &targetFields
                            type: {type: string, enum: [Utilization, Value, AverageValue]}
                            averageUtilization: {type: integer, format: int32, minimum: 1, description: A percentage of the requests.}
                            # Quantities have no type, because int-or-string would refuse 0.5, which an HPA takes.
                            averageValue: &positive
                              description: A positive quantity.
                              x-kubernetes-preserve-unknown-fields: true
                              minimum: 0
                              exclusiveMinimum: true
                              maxLength: 64
                              pattern: '^\+?(0*[1-9][0-9]*(\.[0-9]*)?|0*\.0*[1-9][0-9]*)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$'
                            value: *positive
                    containerResource:
                      description: One container's use of CPU or memory.
                      type: object
                      required: [name, container, target]
                      properties:
                        name: *segment
                        container: *segment
                        target: *usageTarget
                    pods:
                      description: A metric of each pod, from custom.metrics.k8s.io.
                      type: object
                      required: [metric, target]
                      properties:
                        metric: &metric
                          type: object
                          required: [name]
                          properties:
                            name: *segment
                            selector:
                              description: Narrows the metric to some of its series.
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
                                      operator: {type: string, enum: [In, NotIn, Exists, DoesNotExist]}
                                      values: {type: array, items: {type: string}}
                        target: {type: object, required: [type, averageValue], properties: *targetFields}
                    object:
                      description: A metric of one object, from custom.metrics.k8s.io.
                      type: object
                      required: [describedObject, metric, target]
                      properties:
                        describedObject: *reference
                        metric: *metric
                        target:
                          type: object
                          required: [type]
                          anyOf: [{required: [value]}, {required: [averageValue]}]
                          properties: *targetFields
                    external:
                      description: A metric from external.metrics.k8s.io. Its series are summed.
                      type: object
                      required: [metric, target]
                      properties:
                        metric: *metric
                        target:
                          type: object
                          required: [type]
                          oneOf: [{required: [value]}, {required: [averageValue]}]
                          properties: *targetFields
                        fallback:
                          description: What the metric asks for once it has failed without a break for long enough.
                          type: object
                          required: [replicas]
                          properties:
                            replicas: {type: integer, format: int32, minimum: 1}
                            failureDurationSeconds: {type: integer, format: int64, minimum: 180, default: 180}
              behavior:
                description: How fast replicas may change in each direction.
                type: object
                properties:
                  scaleUp: &rules
                    type: object
                    properties:
                      stabilizationWindowSeconds: {type: integer, format: int32, minimum: 0, maximum: 3600}
                      selectPolicy: {type: string, enum: [Max, Min, Disabled]}
                      tolerance:
                        description: How far a metric may stray from its target without a change, such as 0.05.
                        x-kubernetes-preserve-unknown-fields: true
                        minimum: 0
                        maxLength: 64
                        pattern: '^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([num]|[eE][+-]?[0-9]{1,2})?$'
                      policies:
                        type: array
                        minItems: 1
                        x-kubernetes-list-type: atomic
                        items:
                          type: object
                          required: [type, value, periodSeconds]
                          properties:
                            type: {type: string, enum: [Pods, Percent]}
                            value: {type: integer, format: int32, minimum: 1}
                            periodSeconds: {type: integer, format: int32, minimum: 1, maximum: 1800}
                  scaleDown: *rules
          status:
            type: object
            properties:
              observedGeneration: {type: integer, format: int64}
              lastScaleTime: {type: string, format: date-time}
              currentReplicas: {type: integer, format: int32}
              desiredReplicas: {type: integer, format: int32}
              currentMetrics:
                description: The last value of each metric. A metric that failed has an empty type.
                type: array
                x-kubernetes-list-type: atomic
                items:
                  type: object
                  properties:
                    type: {type: string}
                    resource:
                      type: object
                      properties:
                        name: {type: string}
                        current: &current
                          type: object
                          properties:
                            value: {x-kubernetes-int-or-string: true}
                            averageValue: {x-kubernetes-int-or-string: true}
                            averageUtilization: {type: integer, format: int32}
                    containerResource:
                      type: object
                      properties: {name: {type: string}, container: {type: string}, current: *current}
                    pods:
                      type: object
                      properties: {metric: *metric, current: *current}
                    object:
                      type: object
                      properties: {describedObject: *reference, metric: *metric, current: *current}
                    external:
                      type: object
                      properties:
                        metric: *metric
                        current: *current
                        fallbackStatus: {type: string, enum: [Normal, Fallback]}
                        firstFailureTime: {type: string, format: date-time, description: When the present run of failures began.}
              conditions:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [type]
                items:
                  type: object
                  required: [type, status]
                  properties:
                    type: {type: string}
                    status: {type: string}
                    reason: {type: string}
                    message: {type: string}
                    lastTransitionTime: {type: string, format: date-time}
                    observedGeneration: {type: integer, format: int64}
