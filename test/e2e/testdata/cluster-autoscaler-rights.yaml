# The rights that Cluster Autoscaler 1.36 is usually given, grouped by verb.
apiVersion: v1
kind: ServiceAccount
metadata: {name: cluster-autoscaler, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: cluster-autoscaler}
rules:
- verbs: [get, list, watch]
  apiGroups: [""]
  resources: [namespaces, nodes, persistentvolumeclaims, persistentvolumes, pods, replicationcontrollers, services]
- {verbs: [get, list, watch], apiGroups: [apps], resources: [daemonsets, replicasets, statefulsets]}
- {verbs: [get, list, watch, patch], apiGroups: [batch], resources: [jobs]}
- {verbs: [get, list, watch], apiGroups: [resource.k8s.io], resources: [deviceclasses, resourceclaims, resourceslices]}
- verbs: [get, list, watch]
  apiGroups: [storage.k8s.io]
  resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments]
- {verbs: [list, watch], apiGroups: [policy], resources: [poddisruptionbudgets]}
- {verbs: [update], apiGroups: [""], resources: [nodes, pods/status]}
- {verbs: [create], apiGroups: [""], resources: [pods/eviction]}
- {verbs: [create, patch], apiGroups: [""], resources: [events]}
- {verbs: [create], apiGroups: [coordination.k8s.io], resources: [leases]}
- {verbs: [get, update], apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [cluster-autoscaler]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: cluster-autoscaler, namespace: kube-system}
rules:
- {verbs: [create, list, watch], apiGroups: [""], resources: [configmaps]}
- verbs: [get, update, delete]
  apiGroups: [""]
  resources: [configmaps]
  resourceNames: [cluster-autoscaler-priority-expander, cluster-autoscaler-status]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: cluster-autoscaler}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-autoscaler}
subjects: [{kind: ServiceAccount, name: cluster-autoscaler, namespace: kube-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: cluster-autoscaler, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: cluster-autoscaler}
subjects: [{kind: ServiceAccount, name: cluster-autoscaler, namespace: kube-system}]
