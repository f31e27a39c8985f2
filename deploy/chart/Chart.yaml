apiVersion: v2
name: tandem
description: Plans pods and nodes together, in place of Cluster Autoscaler
type: application
version: 0.2.0
appVersion: v0.2.0
keywords: [autoscaling, cluster-autoscaler, hpa, vpa]
