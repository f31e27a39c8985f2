package flags

func groupFlags(s *Settings) topic {
	c := &s.Planner.Groups
	return topic{"Templates, health and backoff", Planning, []flag{
		{"default-boot-time", positiveDuration(&c.DefaultBootTime), "Time from an order to a usable node, until a group's is declared or measured.", added},
		{"max-node-provision-time", positiveDuration(&c.MaxNodeProvisionTime), "How long an ordered node has to register.", works},
		{"max-node-startup-time", duration(&c.MaxNodeStartupTime), "How long a registered node has to become usable.", works},
		{"startup-taint", repeated(&c.StartupTaints), "Key of a taint that means a node is still booting.", works},
		{"ignore-taint", repeated(&c.StartupTaints), "Old name of `--startup-taint`.", works},
		{"startup-taint-prefix", repeated(&c.StartupTaintPrefixes), "The same, by prefix.", works},
		{"status-taint", repeated(&c.StatusTaints), "Key of a taint that a new node will not carry.", works},
		{"scale-from-unschedulable", boolean(&c.ScaleFromUnschedulable), "Treat a cordoned template as schedulable.", works},
		{"node-info-cache-expire-time", duration(&c.TemplateExpiry), "How long what was learned about a group outlives its last node.", works},
		{"scale-up-from-zero", boolean(&c.ScaleUpFromZero), "Scale even when the cluster has no ready node.", works},
		{"max-total-unready-percentage", number(&c.MaxUnreadyPercent, 0, 100), "Scaling stops when unready nodes exceed both this and `--ok-total-unready-count`.", works},
		{"ok-total-unready-count", count(&c.OKUnreadyCount), "Unready nodes that are always tolerated.", works},
		{"initial-node-group-backoff-duration", duration(&c.InitialBackoff), "A group's first pause after a failed launch. It doubles with each failure.", works},
		{"max-node-group-backoff-duration", duration(&c.MaxBackoff), "The longest such pause.", works},
		{"node-group-backoff-reset-timeout", duration(&c.BackoffReset), "How long failures are remembered.", works},
		{"force-delete-unregistered-nodes", boolean(&c.ForceDeleteUnregistered), "Delete machines that never register, even below a group's minimum if the provider can.", works},
		{"force-delete-failed-nodes", boolean(&c.ForceDeleteFailed), "Delete machines that failed to launch, even below a group's minimum if the provider can.", works},
	}}
}
