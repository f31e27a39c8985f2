package cluster

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

func jobReplicas(job *batchv1.Job, pods []*corev1.Pod) int {
	ended := slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
		ending := []batchv1.JobConditionType{batchv1.JobComplete, batchv1.JobFailed, batchv1.JobSuccessCriteriaMet, batchv1.JobFailureTarget}
		return c.Status == corev1.ConditionTrue && slices.Contains(ending, c.Type)
	})
	elsewhere := ptr.Deref(job.Spec.ManagedBy, batchv1.JobControllerName) != batchv1.JobControllerName
	exhausted := job.Spec.BackoffLimit != nil && job.Status.Failed > *job.Spec.BackoffLimit
	if ended || elsewhere || exhausted || job.Status.CompletionTime != nil || ptr.Deref(job.Spec.Suspend, false) {
		return 0
	}
	succeeded, running := 0, 0
	for _, pod := range pods {
		if pod.Status.Phase == corev1.PodSucceeded {
			succeeded++
		} else if Active(pod) {
			running++
		}
	}
	// The status lags the pods, and pods may be gone or left out of the input.
	succeeded = max(succeeded, int(job.Status.Succeeded))
	parallelism := int(ptr.Deref(job.Spec.Parallelism, 1))
	switch {
	case job.Spec.Completions != nil:
		return max(0, min(parallelism, int(*job.Spec.Completions)-succeeded-countIndexes(ptr.Deref(job.Status.FailedIndexes, ""))))
	case succeeded > 0:
		return running // The first success of a work queue means that it is empty.
	default:
		return max(0, parallelism)
	}
}

// countIndexes counts a list of a Job's indexes, such as "1,3-8".
func countIndexes(list string) int {
	count := 0
	for interval := range strings.SplitSeq(list, ",") {
		from, to, _ := strings.Cut(interval, "-")
		first, errFirst := strconv.ParseInt(from, 10, 32)
		last, errLast := strconv.ParseInt(cmp.Or(to, from), 10, 32)
		if errFirst == nil && errLast == nil {
			count += max(0, int(last-first)+1)
		}
	}
	return count
}

// PodsAtOnce is how many pods a new Job starts with.
func PodsAtOnce(spec *batchv1.JobSpec) int {
	parallelism := ptr.Deref(spec.Parallelism, 1)
	return max(0, int(min(parallelism, ptr.Deref(spec.Completions, parallelism))))
}

func (j *ScaledJob) podsOf(jobs int32) int {
	if KEDASwitch(j, "paused") {
		return 0
	}
	return int(jobs) * PodsAtOnce(&j.Spec.JobTargetRef)
}

// MakesJobs reports whether the workload is a CronJob or a ScaledJob that the State lists.
func (w *Workload) MakesJobs() bool {
	return w.Object != nil && (w.Kind == KindCronJob || w.Kind == KindScaledJob)
}

// PeakOfJobs is the most pods that a maker of Jobs is known to run at once. Nothing
// says how long a CronJob's runs take, so they overlap only as far as they do now.
func (w *Workload) PeakOfJobs() int {
	peak := w.AskedByChildren()
	switch o := w.Object.(type) {
	case *batchv1.CronJob:
		if !ptr.Deref(o.Spec.Suspend, false) {
			peak = max(peak, PodsAtOnce(&o.Spec.JobTemplate.Spec))
		}
	case *ScaledJob:
		peak = max(peak, o.podsOf(o.Spec.Max()))
	}
	return peak
}

// AskedByChildren counts the pods that the workload's ReplicaSets or Jobs have, or want.
func (w *Workload) AskedByChildren() int {
	asked := 0
	for _, child := range w.Children {
		asked += max(child.Replicas(), child.ActivePods())
	}
	return asked
}
