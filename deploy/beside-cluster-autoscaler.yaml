# Lay these over the values of Cluster Autoscaler's release, so that Tandem's release
# claims none of that one's names, pods or objects. See docs/migration.md.
shadow: true
nameOverride: ""
fullnameOverride: ""
replicaCount: 2
extraArgs:
  leader-elect: true
image:
  tag: ""
rbac:
  create: true
  serviceAccount: {create: true, name: ""}
deployment:
  selector: null
podDisruptionBudget:
  selector: null
service:
  selector: null
  clusterIP: ""
extraObjects: []
