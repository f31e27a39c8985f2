package source

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/source/kinds"
)

// ReplicaEdit sets a workload's replicas. Kind and Namespace may be empty if the name is unambiguous.
type ReplicaEdit struct {
	Kind, Namespace, Name string
	Replicas              int32
}

// ParseReplicaEdit reads [KIND/][NAMESPACE/]NAME=COUNT.
func ParseReplicaEdit(text string) (ReplicaEdit, error) {
	var edit ReplicaEdit
	subject, value, found := strings.Cut(text, "=")
	parts := strings.Split(subject, "/")
	if kind := scalableKind(parts[0]); kind != "" && len(parts) > 1 {
		edit.Kind, parts = kind, parts[1:]
	}
	if !found || len(parts) > 2 || slices.Contains(parts, "") {
		return edit, errors.New("want [KIND/][NAMESPACE/]NAME=COUNT, such as shop/web=40; KIND is deployment, statefulset, replicaset, replicationcontroller, rollout or job")
	}
	if edit.Name = parts[len(parts)-1]; len(parts) == 2 {
		edit.Namespace = parts[0]
	}
	count, err := strconv.ParseInt(value, 10, 32)
	if err != nil || count < 0 || count > kinds.MaxReplicas {
		return edit, fmt.Errorf("%q is not a count between 0 and %d", value, kinds.MaxReplicas)
	}
	edit.Replicas = int32(count)
	return edit, nil
}

// scalableKind takes kubectl's spellings, but no plurals, which namespaces are often named.
func scalableKind(word string) string {
	switch strings.ToLower(word) {
	case "deployment", "deploy":
		return "Deployment"
	case "statefulset", "sts":
		return "StatefulSet"
	case "replicaset", "rs":
		return "ReplicaSet"
	case "replicationcontroller", "rc":
		return "ReplicationController"
	case "rollout", "ro":
		return cluster.KindRollout
	case "job":
		return "Job"
	}
	return ""
}

func (e ReplicaEdit) apply(state *cluster.State) error {
	all := slices.DeleteFunc(slices.Clone(cluster.NewIndex(state).Workloads()), func(w *cluster.Workload) bool {
		return w.Object == nil || scalableKind(w.Kind) == ""
	})
	matches := slices.DeleteFunc(slices.Clone(all), func(w *cluster.Workload) bool {
		return w.Name != e.Name || e.Kind != "" && e.Kind != w.Kind || e.Namespace != "" && e.Namespace != w.Namespace
	})
	switch len(matches) {
	case 0:
		return fmt.Errorf("no such workload is named %q; the input has %s", e.Name, someOf(namesOf(all)))
	case 1:
	default:
		return fmt.Errorf("%q is ambiguous; say which of %s", e.Name, someOf(namesOf(matches)))
	}
	workload := matches[0]
	setReplicas(workload, e.Replicas)
	for _, child := range workload.Children {
		setReplicas(child, min(e.Replicas, int32(child.Replicas())))
	}
	dropSurplus(state, workload, int(e.Replicas))
	for _, quota := range cluster.InNamespace(state.ResourceQuotas, workload.Namespace) {
		quota.Status.Used = nil // Planning counts the pods that are left.
	}
	return nil
}

func setReplicas(w *cluster.Workload, replicas int32) {
	set := func(desired **int32, current *int32) {
		*desired, *current = &replicas, min(*current, replicas)
		w.Meta.Generation++
	}
	switch o := w.Object.(type) {
	case *appsv1.Deployment:
		set(&o.Spec.Replicas, &o.Status.Replicas)
	case *appsv1.StatefulSet:
		set(&o.Spec.Replicas, &o.Status.Replicas)
	case *appsv1.ReplicaSet:
		set(&o.Spec.Replicas, &o.Status.Replicas)
	case *corev1.ReplicationController:
		set(&o.Spec.Replicas, &o.Status.Replicas)
	case *cluster.Rollout:
		set(&o.Spec.Replicas, &o.Status.HPAReplicas)
	case *batchv1.Job:
		set(&o.Spec.Parallelism, &o.Status.Active)
	}
}

func namesOf(workloads []*cluster.Workload) []string {
	var names, replicaSets []string
	for _, w := range workloads {
		// ReplicaSets are many and seldom meant, so they come last.
		if name := strings.ToLower(w.Kind) + "/" + w.Key(); w.Kind == cluster.KindReplicaSet {
			replicaSets = append(replicaSets, name)
		} else {
			names = append(names, name)
		}
	}
	return append(names, replicaSets...)
}

// dropSurplus deletes the pods beyond keep as a controller would: a StatefulSet's
// highest ordinals, and of others the waiting ones and then the youngest.
func dropSurplus(state *cluster.State, w *cluster.Workload, keep int) {
	own := slices.DeleteFunc(slices.Collect(w.AllPods()), func(pod *corev1.Pod) bool { return !cluster.Active(pod) })
	bound := func(pod *corev1.Pod) int { return min(len(pod.Spec.NodeName), 1) }
	slices.SortFunc(own, func(a, b *corev1.Pod) int {
		byOrdinal := cmp.Or(cmp.Compare(len(a.Name), len(b.Name)), strings.Compare(a.Name, b.Name))
		if w.Kind == cluster.KindStatefulSet {
			return byOrdinal
		}
		return cmp.Or(bound(b)-bound(a), a.CreationTimestamp.Compare(b.CreationTimestamp.Time), byOrdinal)
	})
	state.Pods = slices.DeleteFunc(state.Pods, sets.New(own[min(keep, len(own)):]...).Has)
}
