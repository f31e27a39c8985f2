package demand

import (
	batchv1 "k8s.io/api/batch/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/words"
)

// addProspects notes the next pods whose size no running pod has put to the test.
func (c *collector) addProspects() {
	for _, wl := range c.Index.Workloads() {
		if _, sized := c.sizerOf(wl); !wl.MakesJobs() && (!sized || wl.Parent != nil) || wl.Kind == cluster.KindDaemonSet {
			continue
		}
		proto := c.prototypeOf(wl)
		if proto == nil || c.doomed(wl) || proto.redirected || wl.MakesJobs() && wl.PeakOfJobs() == 0 {
			continue
		}
		if wl.MakesJobs() || proto.sizedBy != "" {
			prospect := NewPod(proto.pod, plan.OriginForecast, wl.String())
			prospect.SizedBy = proto.sizedBy
			c.demand.Prospects = append(c.demand.Prospects, prospect)
		}
		if wl.MakesJobs() && c.state.IsUnapplied(wl.Meta) && wl.PeakOfJobs() > wl.Replicas() {
			when := "when its triggers ask for them"
			if cron, scheduled := wl.Object.(*batchv1.CronJob); scheduled {
				when = "on the schedule " + cron.Spec.Schedule
			}
			c.report(plan.SeverityInfo, plan.JobsNotStarted, wl.Key(), "run tandem capacity or tandem diff, which count them at the peak",
				"%s runs up to %s of %s %s; nodes are planned once its Jobs exist", wl, words.Count(wl.PeakOfJobs(), "pod"), describeRequests(requestsOf(proto.pod)), when)
		}
	}
}
