package shrink

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/words"
)

const defaultBackoffLimit = 6

// failingJobs names the Jobs that any one of these evictions would fail: an evicted pod counts as a failed one.
func (r *Inspector) failingJobs(evictions []*corev1.Pod) (reasons []plan.Reason) {
	for _, pod := range evictions {
		job := r.jobAtRisk(pod)
		if job == nil {
			continue
		}
		failed, _ := strconv.Atoi(pod.Annotations[batchv1.JobIndexFailureCountAnnotation])
		if action, perIndex := onDisruption(job), job.Spec.BackoffLimitPerIndex; action != batchv1.PodFailurePolicyActionCount {
			reasons = append(reasons, jobWouldFail(job, pod, "whose podFailurePolicy says "+string(action)))
		} else if perIndex != nil && failed >= int(*perIndex) {
			reasons = append(reasons, jobWouldFail(job, pod, "which has no retry left for its index"))
		}
	}
	return reasons
}

// retries has, for each Job, the pods whose evictions count against its backoffLimit.
type retries = map[*batchv1.Job][]*corev1.Pod

func (r *Inspector) retriesOf(evictions []*corev1.Pod) (all retries) {
	for _, pod := range evictions {
		if job := r.jobAtRisk(pod); job != nil && job.Spec.BackoffLimitPerIndex == nil && onDisruption(job) == batchv1.PodFailurePolicyActionCount {
			put(&all, job, append(all[job], pod))
		}
	}
	return all
}

// exhaustedJobs names the Jobs that cannot bear these retries after those that are spent on other nodes.
func exhaustedJobs(wanted retries, spent map[*batchv1.Job]int) (reasons []plan.Reason) {
	for job, pods := range wanted {
		left := max(0, int(ptr.Deref(job.Spec.BackoffLimit, defaultBackoffLimit)-job.Status.Failed))
		if at := max(0, left-spent[job]); at < len(pods) {
			why := "whose backoffLimit allows " + words.Count(left, "more failure")
			if spent[job] > 0 {
				why += fmt.Sprintf(", with %d on other nodes that go", spent[job])
			}
			reasons = append(reasons, jobWouldFail(job, pods[at], why))
		}
	}
	slices.SortFunc(reasons, func(a, b plan.Reason) int { return strings.Compare(a.Object, b.Object) })
	return reasons
}

func jobWouldFail(job *batchv1.Job, pod *corev1.Pod, why string) plan.Reason {
	return plan.Reason{
		Check:   plan.CheckJobWouldFail,
		Object:  job.Namespace + "/" + job.Name,
		Message: fmt.Sprintf("evicting pod %s counts as a failure of Job %s, %s", nameOf(pod), job.Name, why),
		Remedy:  "wait for it to finish, give the Job a podFailurePolicy that ignores DisruptionTarget, or " + markSafe,
	}
}

// jobAtRisk returns the Job, if any, that takes the pod's eviction for a failure.
func (r *Inspector) jobAtRisk(pod *corev1.Pod) *batchv1.Job {
	job := r.jobOf(pod)
	if job == nil || pod.Annotations[safeToEvict] == "true" || onDisruption(job) == batchv1.PodFailurePolicyActionIgnore {
		return nil
	}
	return job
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
