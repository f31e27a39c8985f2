package flags

import (
	"math"

	"github.com/tandem/tandem/internal/planner/shrink"
)

func shrinkFlags(s *Settings) topic {
	c := &s.Planner.Shrink
	local := c.CooldownScope == shrink.CooldownGroup
	scope := boolean(&local).then(func() {
		c.CooldownScope = shrink.CooldownCluster
		if local {
			c.CooldownScope = shrink.CooldownGroup
		}
	})
	return topic{"Scale-down", Planning, []flag{
		{"scale-down-enabled", boolean(&c.Enabled), "Remove nodes that are not needed.", works},
		{"scale-down-utilization-threshold", number(&c.UtilizationThreshold, 0, math.Inf(1)), "A node whose requests are at most this share of its allocatable may go.", works},
		{"scale-down-gpu-utilization-threshold", number(&c.GPUUtilizationThreshold, 0, math.Inf(1)), "The same for GPU nodes, counting GPUs alone.", works},
		{"ignore-daemonsets-utilization", boolean(&c.IgnoreDaemonSets), "Leave DaemonSet pods out of utilization.", works},
		{"ignore-mirror-pods-utilization", boolean(&c.IgnoreMirrorPods), "Leave mirror pods out of utilization.", works},
		{"scale-down-unneeded-time", duration(&c.UnneededTime), "How long a ready node must be removable before it goes.", works},
		{"scale-down-unready-enabled", boolean(&c.UnreadyEnabled), "Remove unready nodes too.", works},
		{"scale-down-unready-time", duration(&c.UnreadyTime), "How long an unready node must be removable before it goes.", works},
		{"node-deletion-candidate-ttl", duration(&c.CandidateTTL), "Resume a timer that memory lacks from a deletion-candidate taint no older than this.", works},
		{"scale-down-delay-after-add", duration(&c.DelayAfterAdd), "Cooldown after a scale-up.", works},
		{"scale-down-delay-after-delete", duration(&c.DelayAfterDelete), "Cooldown after a removal.", works},
		{"scale-down-delay-after-failure", duration(&c.DelayAfterFailure), "Cooldown after a failed removal.", works},
		{"scale-down-delay-type-local", scope, "A cooldown holds only the group that acted. Cluster Autoscaler's default, false, holds every node.", works},
		{"unremovable-node-recheck-timeout", duration(&c.RecheckTimeout), "How long a node is left alone after its removal failed.", works},
		{"skip-nodes-with-local-storage", boolean(&c.SkipLocalStorage), "Keep nodes whose pods have a hostPath or a disk-backed emptyDir.", works},
		{"skip-nodes-with-system-pods", boolean(&c.SkipSystemPods), "Keep nodes with kube-system pods that have no disruption budget.", works},
		{"blocking-system-pod-distruption-timeout", duration(&c.SystemPodTimeout), "Age at which such a pod stops keeping its node.", works},
		{"skip-nodes-with-custom-controller-pods", boolean(&c.SkipCustomControllers), "Keep nodes with pods of controllers that are not built in.", works},
		{"min-replica-count", count(&c.MinReplicaCount), "Keep nodes with pods of a ReplicaSet or ReplicationController smaller than this.", works},
		{"surge-before-eviction", boolean(&c.SurgeBeforeEviction), "Have a Deployment's new pod ready before evicting its only one, or one that its budget cannot spare.", added},
		{"set-pod-deletion-cost", boolean(&c.SetDeletionCosts), "Set pod deletion costs, so that a scale-in empties whole nodes.", added},
	}}
}
