package shrink

import (
	"fmt"
	"slices"
	"strconv"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/words"
)

const defaultBackoffLimit = 6

// failingJobs names the Jobs that these evictions would fail: an evicted pod counts as a failed one.
func (r *Inspector) failingJobs(evictions []*corev1.Pod) (reasons []plan.Reason) {
	var failures map[*batchv1.Job]int32
	for _, pod := range evictions {
		job := r.jobOf(pod)
		if job == nil || pod.Annotations[safeToEvict] == "true" {
			continue
		}
		why := ""
		switch action, spec := onDisruption(job), job.Spec; {
		case action == batchv1.PodFailurePolicyActionIgnore:
		case action != batchv1.PodFailurePolicyActionCount:
			why = "whose podFailurePolicy says " + string(action)
		case spec.BackoffLimitPerIndex != nil:
			if failed, _ := strconv.Atoi(pod.Annotations[batchv1.JobIndexFailureCountAnnotation]); failed >= int(*spec.BackoffLimitPerIndex) {
				why = "which has no retry left for its index"
			}
		default:
			put(&failures, job, failures[job]+1)
			if left := max(0, ptr.Deref(spec.BackoffLimit, defaultBackoffLimit)-job.Status.Failed); failures[job] == left+1 {
				why = "whose backoffLimit allows " + words.Count(left, "more failure")
			}
		}
		if why != "" {
			reasons = append(reasons, plan.Reason{
				Check:   plan.CheckJobWouldFail,
				Object:  job.Namespace + "/" + job.Name,
				Message: fmt.Sprintf("evicting pod %s counts as a failure of Job %s, %s", nameOf(pod), job.Name, why),
				Remedy:  "wait for it to finish, give the Job a podFailurePolicy that ignores DisruptionTarget, or " + markSafe,
			})
		}
	}
	return reasons
}

func (r *Inspector) jobOf(pod *corev1.Pod) *batchv1.Job {
	if len(r.state.Jobs) == 0 {
		return nil
	}
	controller := r.workloads.ControllerOf(pod)
	if controller == nil {
		return nil
	}
	job, _ := controller.Object.(*batchv1.Job)
	return job
}

// onDisruption is what a Job does about an evicted pod. Its exit code cannot be known, so only conditions are read.
func onDisruption(job *batchv1.Job) batchv1.PodFailurePolicyAction {
	for _, rule := range ptr.Deref(job.Spec.PodFailurePolicy, batchv1.PodFailurePolicy{}).Rules {
		if slices.ContainsFunc(rule.OnPodConditions, func(c batchv1.PodFailurePolicyOnPodConditionsPattern) bool {
			return c.Type == corev1.DisruptionTarget && (c.Status == "" || c.Status == corev1.ConditionTrue)
		}) {
			return rule.Action
		}
	}
	return batchv1.PodFailurePolicyActionCount
}
