# Tandem's rights in a Cluster API management cluster. Bind it with a RoleBinding
# in each namespace that --node-group-auto-discovery names, or else with a
# ClusterRoleBinding. For plan and --dry-run, the first two rules are enough.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tandem-management
rules:
  - apiGroups: [cluster.x-k8s.io]
    resources: [machinedeployments, machinepools, machines, machinesets]
    verbs: [get, list, watch]
  # Narrow this to your provider's machine template and machine pool kinds.
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: ["*"]
    verbs: [get]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machines]
    verbs: [update]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machinedeployments/scale, machinepools/scale, machinesets/scale]
    verbs: [get, update]
