---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    api-approved.kubernetes.io: https://github.com/kubernetes/kubernetes/pull/63797
    controller-gen.kubebuilder.io/version: v0.21.0
  name: verticalpodautoscalercheckpoints.autoscaling.k8s.io
spec:
  group: autoscaling.k8s.io
  names:
    kind: VerticalPodAutoscalerCheckpoint
    listKind: VerticalPodAutoscalerCheckpointList
    plural: verticalpodautoscalercheckpoints
    shortNames:
    - vpacheckpoint
    singular: verticalpodautoscalercheckpoint
  scope: Namespaced
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              containerName:
                type: string
              vpaObjectName:
                type: string
            type: object
          status:
            properties:
              cpuHistogram:
                properties:
                  bucketWeights:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  referenceTimestamp:
                    format: date-time
                    nullable: true
                    type: string
                  totalWeight:
                    type: number
                type: object
              firstSampleStart:
                format: date-time
                nullable: true
                type: string
              lastSampleStart:
                format: date-time
                nullable: true
                type: string
              lastUpdateTime:
                format: date-time
                nullable: true
                type: string
              memoryHistogram:
                properties:
                  bucketWeights:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  referenceTimestamp:
                    format: date-time
                    nullable: true
                    type: string
                  totalWeight:
                    type: number
                type: object
              totalSamplesCount:
                type: integer
              version:
                type: string
            type: object
        type: object
    served: true
    storage: true
