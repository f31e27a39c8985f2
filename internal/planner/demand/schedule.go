package demand

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"time"
	_ "time/tzdata" // The image has no time zone files.

	"github.com/robfig/cron/v3"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/predict"
)

const (
	// ScheduleAnnotation, on an autoscaler, lists the times for which room must be ready.
	ScheduleAnnotation = "tandem.autoscaling/schedule"
	// scheduleMargin lets a boot run late, and a controller act late.
	scheduleMargin = time.Minute
)

// scheduleEntry is one item of the annotation.
type scheduleEntry struct {
	Cron     string          `json:"cron"`
	Timezone string          `json:"timezone"`
	Duration metav1.Duration `json:"duration"`
	Replicas int32           `json:"replicas"`
}

// due returns the first start that needs its room now: one within lead, or one that has yet to last its time.
func (c *collector) due(schedule cron.Schedule, lasts, lead time.Duration) (start time.Time, isDue bool) {
	// Cron counts in minutes, so nothing changes within one.
	now := c.state.Now.Truncate(time.Minute)
	start = schedule.Next(now.Add(-lasts))
	return start, !start.IsZero() && start.Sub(now) < lead+scheduleMargin+time.Minute
}

func describeStart(start time.Time) string { return start.UTC().Format("Mon 15:04 MST") }

func (c *collector) wantScheduled(p *autoscaled) {
	if text := p.Autoscaler.Annotations[ScheduleAnnotation]; text != "" {
		var entries []scheduleEntry
		err := yaml.UnmarshalStrict([]byte(text), &entries)
		if err != nil {
			entries = nil
		}
		for i, entry := range entries {
			if fault := c.wantEntry(p, entry); fault != nil {
				err = cmp.Or(err, fmt.Errorf("item %d: %w", i+1, fault))
			}
		}
		if err != nil {
			c.report(plan.SeverityWarning, plan.InvalidSchedule, p.object(),
				`write a list such as [{"cron": "0 8 * * 1-5", "timezone": "Europe/Berlin", "duration": "2h", "replicas": 40}]`,
				"the annotation %s of %s has no room planned for it: %v", ScheduleAnnotation, p.name(), err)
		}
	}
	scaled, found := cluster.Find(c.state.ScaledObjects, p.Autoscaler.Namespace, cluster.ScaledObjectOf(p.Autoscaler))
	if !found || c.config.Predict.Mode != predict.On || isPausedInKEDA(scaled) {
		return
	}
	for _, trigger := range scaled.Spec.Triggers {
		if trigger.Type != "cron" {
			continue
		}
		if err := c.wantTrigger(p, trigger.Metadata); err != nil {
			c.report(plan.SeverityWarning, plan.InvalidSchedule, p.object(), "correct the trigger's start, timezone and desiredReplicas",
				"a cron trigger of ScaledObject %s has no room planned for it: %v", scaled.Name, err)
		}
	}
}

func isPausedInKEDA(scaled *cluster.ScaledObject) bool {
	return cluster.KEDASwitch(scaled, "paused") || cluster.KEDASwitch(scaled, "paused-scale-out") ||
		metav1.HasAnnotation(scaled.ObjectMeta, cluster.KEDAAnnotationDomain+"/paused-replicas")
}

func (c *collector) wantEntry(p *autoscaled, entry scheduleEntry) error {
	schedule, err := cluster.ParseSchedule(entry.Cron, entry.Timezone)
	if err == nil && (entry.Duration.Duration <= 0 || entry.Replicas <= 0) {
		err = errors.New("it needs a positive duration and replicas")
	}
	if err != nil {
		return err
	}
	if start, isDue := c.due(schedule, entry.Duration.Duration, p.lead); isDue {
		why := fmt.Sprintf("its schedule has %d replicas from %s, for %s", entry.Replicas, describeStart(start), entry.Duration.Duration)
		if limit := p.Autoscaler.Spec.MaxReplicas; entry.Replicas > limit {
			why += fmt.Sprintf("; maxReplicas is %d", limit)
		}
		c.expect(p, plan.Prediction{Source: plan.SourceSchedule, Replicas: entry.Replicas, Why: why}, entry.Replicas)
	}
	return nil
}

// wantTrigger covers only the time before a start. From then on the autoscaler asks for the replicas itself.
func (c *collector) wantTrigger(p *autoscaled, trigger cluster.TriggerMetadata) error {
	schedule, err := cluster.ParseSchedule(trigger.Start, trigger.Timezone)
	if err != nil {
		return err
	}
	replicas, err := strconv.ParseInt(trigger.DesiredReplicas, 10, 32)
	if err != nil {
		return fmt.Errorf("desiredReplicas is %q", trigger.DesiredReplicas)
	}
	if start, isDue := c.due(schedule, 2*scheduleMargin, p.lead); isDue {
		why := fmt.Sprintf("a KEDA cron trigger asks for %d replicas from %s", replicas, describeStart(start))
		c.expect(p, plan.Prediction{Source: plan.SourceKEDACron, Replicas: int32(replicas), Why: why}, int32(replicas))
	}
	return nil
}

// wantCronJobs notes the pods of each CronJob's next run, until its Job exists.
func (c *collector) wantCronJobs(leadTime func(*corev1.Pod) time.Duration) {
	for _, job := range c.state.CronJobs {
		spec := &job.Spec.JobTemplate.Spec
		// Under these policies a run that is still active is skipped or replaced, so it needs no more room.
		busy := len(job.Status.Active) > 0 && (job.Spec.ConcurrencyPolicy == batchv1.ForbidConcurrent || job.Spec.ConcurrencyPolicy == batchv1.ReplaceConcurrent)
		if busy || ptr.Deref(job.Spec.Suspend, false) || ptr.Deref(spec.Suspend, false) || job.DeletionTimestamp != nil {
			continue
		}
		wl := c.Workload(job.Namespace, batchv1.SchemeGroupVersion.String(), cluster.KindCronJob, job.Name)
		schedule, err := cluster.ParseSchedule(job.Spec.Schedule, ptr.Deref(job.Spec.TimeZone, ""))
		if err != nil {
			c.report(plan.SeverityInfo, plan.InvalidSchedule, wl.Key(), "", "%s has no room planned for its next run: %v", wl, err)
			continue
		}
		late := scheduleMargin
		if last := job.Status.LastScheduleTime; last != nil {
			late = min(late, c.state.Now.Truncate(time.Minute).Sub(last.Time))
		}
		pods := cluster.PodsAtOnce(spec)
		if start, isDue := c.due(schedule, late, leadTime(c.prototypeOf(wl).pod)); isDue && pods > 0 && c.createsPods(wl) {
			c.wants = append(c.wants, &want{workload: wl, origin: plan.OriginScheduled, count: pods})
			c.demand.Predictions = append(c.demand.Predictions, plan.Prediction{
				Namespace: job.Namespace, Kind: wl.Kind, Name: job.Name, Source: plan.SourceCronJob,
				Replicas: int32(pods), Pods: pods, Why: "its next run is at " + describeStart(start),
			})
		}
	}
}
