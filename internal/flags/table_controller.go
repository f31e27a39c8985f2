package flags

import "github.com/tandem/tandem/internal/controller/drain"

func loopFlags(s *Settings) topic {
	c := &s.Controller
	return topic{"The loop", Running, []flag{
		{"dry-run", boolean(&c.DryRun), "Shadow mode: take no Lease, write nothing, and log what would be done.", added},
		{"scan-interval", positiveDuration(&c.ScanInterval), "Period of an idle loop. New demand wakes it sooner.", works},
		{"batch-pause", duration(&c.BatchPause), "How long no new pod must turn up before a woken loop starts.", added},
		{"max-batch-pause", duration(&c.MaxBatchPause), "Longest such wait while pods keep coming.", added},
		{"planning-budget", duration(&c.PlanningBudget), "Time for one plan, after which the planned part is acted on; 0 is no limit. `plan` has no limit unless this is given.", added},
		{"cloud-timeout", positiveDuration(&c.CloudTimeout), "Time for each call that changes a group.", added},
	}}
}

func drainFlags(s *Settings) topic {
	c, d := &s.Controller, &s.Drain
	bands := custom("string", "", func(text string) (err error) {
		d.Bands, err = drain.ParseBands(text)
		return err
	})
	return topic{"Draining", Running, []flag{
		{"max-scale-down-parallelism", count(&d.MaxRemovals), "Nodes being removed at once.", works},
		{"max-empty-bulk-delete", count(&d.MaxRemovals), "Old name of `--max-scale-down-parallelism`.", works},
		{"max-drain-parallelism", count(&d.MaxDrains).then(func() { s.Planner.Shrink.Consolidation.DrainParallelism = d.MaxDrains }), "Nodes having their pods evicted at once.", works},
		{"max-bulk-soft-taint-count", count(&c.MaxSoftTaints), "Deletion-candidate taints changed in one loop; 0 adds none.", works},
		{"max-bulk-soft-taint-time", duration(&c.MaxSoftTaintTime), "Time spent on those taints in one loop.", works},
		{"cordon-node-before-terminating", boolean(&d.Cordon), "Cordon a node as well as tainting it.", works},
		{"node-delete-delay-after-taint", duration(&d.DelayAfterTaint), "Pause between the taint and the last look at the node.", works},
		{"max-pod-eviction-time", duration(&d.MaxEvictionTime), "How long a refused eviction is retried.", works},
		{"max-graceful-termination-sec", count(&d.MaxGraceSeconds), "Cap on an evicted pod's grace period, in seconds; 0 is no cap.", works},
		{"drain-priority-config", bands, "`PRIORITY:SECONDS,...` evicts by rising priority, with a grace cap for each band. Excludes `--max-graceful-termination-sec`.", works},
		{"daemonset-eviction-for-empty-nodes", boolean(&d.EvictDaemonsOnEmpty), "Evict DaemonSet pods from empty nodes.", works},
		{"daemonset-eviction-for-occupied-nodes", boolean(&d.EvictDaemonsOnOccupied), "Evict DaemonSet pods from drained nodes.", works},
		{"surge-timeout", duration(&d.SurgeTimeout), "Wait for the new pod of a surge to be available, and then keep the old pod and its node.", added},
		{"volume-detach-timeout", duration(&d.DetachTimeout), "Wait for evicted pods' volumes to detach, and then go on; 0 does not wait.", added},
		{"node-deletion-delay-timeout", duration(&d.DeletionDelayTimeout), "Longest hold by a delay-deletion annotation.", works},
	}}
}

func leaderFlags(s *Settings) topic {
	l := &s.Leader
	return topic{"Leader election", Running, []flag{
		{"leader-elect", boolean(&l.Enabled), "Act only while holding the Lease.", works},
		{"leader-elect-resource-name", text(&l.Name), "Name of the Lease. Sharing Cluster Autoscaler's keeps the two from acting at once.", works},
		{"lease-resource-name", text(&l.Name), "Old name of `--leader-elect-resource-name`.", works},
		{"leader-elect-lease-duration", duration(&l.LeaseDuration), "How long others wait for a silent leader.", works},
		{"leader-elect-renew-deadline", duration(&l.RenewDeadline), "How long the leader acts on one renewal.", works},
		{"leader-elect-retry-period", duration(&l.RetryPeriod), "Pause between attempts to take or renew the Lease.", works},
	}}
}

func statusFlags(s *Settings) topic {
	c, r := &s.Controller, &s.Routes
	return topic{"Status, metrics and health", Running, []flag{
		{"address", text(&r.Address), "Where `/metrics` and `/health-check` are served.", works},
		{"plan-address", text(&r.PlanAddress), "Where the live page is served at `/`, and the latest plan at `/plan`. Off if empty, and on loopback if it names no host.", added},
		{"profiling", boolean(&r.Profiling), "Serve `/debug/pprof` at `--address`.", works},
		{"max-inactivity", duration(&r.MaxInactivity), "The health check fails after this long with no loop.", works},
		{"max-failing-time", duration(&r.MaxFailingTime), "The health check fails after this long with no successful loop.", works},
		{"max-startup-time", duration(&r.MaxStartupTime), "The health check fails if no loop has succeeded by then.", works},
		{"write-status-configmap", boolean(&c.WriteStatus), "Publish the status ConfigMap.", works},
		{"status-config-map-name", text(&c.StatusConfigMap), "Name of the status ConfigMap.", works},
		{"emit-per-nodegroup-metrics", boolean(&c.PerGroupMetrics), "Add gauges for each node group.", works},
		{"record-duplicated-events", boolean(&c.RecordDuplicatedEvents), "Lift the limit of one like event in five minutes.", works},
	}}
}
