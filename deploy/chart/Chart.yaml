apiVersion: v2
name: tandem
description: Plans pods and nodes together, in place of Cluster Autoscaler
type: application
version: 0.1.0
appVersion: v0.1.0
keywords: [autoscaling, cluster-autoscaler, hpa, vpa]
