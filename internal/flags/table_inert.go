package flags

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
)

// The flags here reach no setting. Their types and defaults are Cluster Autoscaler's,
// so a value that it would reject is rejected.

func inertBool(initial bool) *value          { return boolean(&initial) }
func inertText(initial string) *value        { return text(&initial) }
func inertInt(initial int) *value            { return integer(&initial, math.MinInt32) }
func inertList(initial string) *value        { return commaSeparated(new(strings.Split(initial, ","))) }
func inertTime(initial time.Duration) *value { return signedDuration(&initial) }

func inertQuantity() *value {
	return custom("quantity", "0", func(text string) error {
		if _, err := resource.ParseQuantity(text); err != nil {
			return errors.New("must be a quantity, such as 512 or 1Mi")
		}
		return nil
	})
}

func inertGates() *value {
	return custom("map", "", func(text string) error {
		for pair := range strings.SplitSeq(text, ",") {
			_, state, _ := strings.Cut(pair, "=")
			if _, err := strconv.ParseBool(strings.TrimSpace(state)); err != nil && pair != "" {
				return fmt.Errorf("%q must be NAME=true or NAME=false", pair)
			}
		}
		return nil
	})
}

func alwaysOnFlags() topic {
	return topic{"Always on", unlisted, []flag{
		{"enable-csi-node-aware-scheduling", inertBool(false), "Attach limits are always counted.", ignored},
		{"enable-proactive-scaleup", inertBool(false), "Replicas that controllers have yet to create are always planned for.", ignored},
		{"check-capacity-batch-processing", inertBool(false), "Every plan judges all ProvisioningRequests.", ignored},
		{"check-capacity-provisioning-request-max-batch-size", inertInt(10), "Every plan judges all ProvisioningRequests.", ignored},
		{"check-capacity-provisioning-request-batch-timebox", inertTime(10 * time.Second), "Every plan judges all ProvisioningRequests, within `--planning-budget`.", ignored},
		{"force-ds", inertBool(false), "A new node is always charged for every DaemonSet that matches it.", ignored},
		{"salvo-scale-up", inertBool(false), "One plan always covers all groups.", ignored},
		{"parallel-scale-up", inertBool(false), "One plan always covers all groups.", ignored},
		{"scaleup-simulation-for-skipped-node-groups-enabled", inertBool(false), "An unplaced pod always has its reasons for every group.", ignored},
		{"frequent-loops-enabled", inertBool(true), "New demand always wakes the loop.", ignored},
		{"parallel-drain", inertBool(true), "Drains always run beside the loop; see `--max-drain-parallelism`.", ignored},
	}}
}

func ignoredFlags() topic {
	const (
		internal   = "It tunes code that Tandem does not share."
		budget     = "See `--planning-budget`."
		candidates = "Tandem looks at every candidate for scale-down."
		gce        = "It belongs to the GCE provider; give it to that provider's gRPC server."
		creation   = "Tandem creates no node groups."
		stream     = "Logs are one stream, without a buffer."
	)
	return topic{"Accepted without effect", unlisted, []flag{
		{"async-node-groups", inertBool(false), creation, ignored},
		{"aws-use-static-instance-list", inertBool(false), "Tandem has no built-in list, and always calls DescribeInstanceTypes.", ignored},
		{"bulk-mig-instances-listing-enabled", inertBool(false), gce, ignored},
		{"capacity-buffer-pod-dry-run-enabled", inertBool(true), "A buffer's pods are admitted by simulation, like all that do not exist yet.", ignored},
		{"cloud-provider-gce-l7lb-src-cidrs", inertList("130.211.0.0/22,35.191.0.0/16"), gce, ignored},
		{"cloud-provider-gce-lb-src-cidrs", inertList("130.211.0.0/22,209.85.152.0/22,209.85.204.0/22,35.191.0.0/16"), gce, ignored},
		{"cluster-name", inertText(""), "No built-in provider reads it, here or in Cluster Autoscaler.", ignored},
		{"cluster-snapshot-parallelism", inertInt(16), internal, ignored},
		{"debugging-snapshot-enabled", inertBool(false), "There is no `/snapshotz`; see `tandem snapshot`.", ignored},
		{"dynamic-node-delete-delay-after-taint-enabled", inertBool(false), "The pause is always `--node-delete-delay-after-taint`.", ignored},
		{"enable-graceful-degradation", inertBool(false), internal, ignored},
		{"enable-inter-pod-affinity-hostname-fast-path", inertBool(false), internal, ignored},
		{"fastpath-binpacking-enabled", inertBool(false), internal, ignored},
		{"feature-gates", inertGates(), "The simulation always uses its scheduler's default gates.", ignored},
		{"gce-concurrent-refreshes", inertInt(1), gce, ignored},
		{"gce-expander-ephemeral-storage-support", inertBool(true), gce, ignored},
		{"gce-mig-instances-min-refresh-wait-time", inertTime(5 * time.Second), gce, ignored},
		{"leader-elect-resource-namespace", inertText(""), "The Lease is in `--namespace`, as Cluster Autoscaler's is.", ignored},
		{"log-json-info-buffer-size", inertQuantity(), stream, ignored},
		{"log-json-split-stream", inertBool(false), stream, ignored},
		{"log-text-info-buffer-size", inertQuantity(), stream, ignored},
		{"log-text-split-stream", inertBool(false), stream, ignored},
		{"max-autoprovisioned-node-group-count", inertInt(15), creation, ignored},
		{"max-binpacking-time", inertTime(5 * time.Minute), budget, ignored},
		{"max-node-skip-eval-time-tracker-enabled", inertBool(false), candidates, ignored},
		{"max-nodegroup-binpacking-duration", inertTime(10 * time.Second), budget, ignored},
		{"node-autoprovisioning-enabled", inertBool(false), creation, ignored},
		{"node-deletion-batcher-interval", inertTime(0), internal, ignored},
		{"node-removal-latency-tracking-enabled", inertBool(false), internal, ignored},
		{"pending-pods-batching-timeout", inertTime(0), "See `--batch-pause` and `--max-batch-pause`.", ignored},
		{"pod-injection-limit", inertInt(5000), "See `--max-future-pods`.", ignored},
		{"predicate-parallelism", inertInt(4), internal, ignored},
		{"regional", inertBool(false), gce, ignored},
		{"salvo-scale-up-budget", inertTime(time.Minute), budget, ignored},
		{"scale-down-candidates-pool-min-count", inertInt(50), candidates, ignored},
		{"scale-down-candidates-pool-ratio", number(new(0.1), math.Inf(-1), math.Inf(1)), candidates, ignored},
		{"scale-down-non-empty-candidates-count", inertInt(30), candidates, ignored},
		{"scale-down-simulation-timeout", inertTime(30 * time.Second), budget, ignored},
		{"scheduler-verbosity", inertInt(0), internal, ignored},
	}}
}

func refusedFlags() topic {
	return topic{"Accepted at the default only", unlisted, []flag{
		{"enable-dynamic-resource-allocation", inertBool(true), "Dynamic resource allocation cannot be switched off, here or in Cluster Autoscaler.", refused},
		{"estimator", inertText("binpacking"), "There is no other estimator, here or in Cluster Autoscaler.", refused},
		{"leader-elect-resource-lock", inertText("leases"), "The only lock is a Lease, here as in Cluster Autoscaler.", refused},
	}}
}
