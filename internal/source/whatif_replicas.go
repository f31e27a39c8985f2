package source

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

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
		return edit, errors.New("want [KIND/][NAMESPACE/]NAME=COUNT, such as shop/web=40; KIND is deployment, statefulset, replicaset, replicationcontroller or job")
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
	case "job":
		return "Job"
	}
	return ""
}

// scalable points into a workload.
type scalable struct {
	kind     string
	meta     *metav1.ObjectMeta
	desired  **int32
	current  *int32
	selector *metav1.LabelSelector
}

func (s scalable) String() string {
	return strings.ToLower(s.kind) + "/" + s.meta.Namespace + "/" + s.meta.Name
}

func scalables(state *cluster.State) []scalable {
	var all []scalable
	for _, w := range state.Deployments {
		all = append(all, scalable{"Deployment", &w.ObjectMeta, &w.Spec.Replicas, &w.Status.Replicas, w.Spec.Selector})
	}
	for _, w := range state.StatefulSets {
		all = append(all, scalable{"StatefulSet", &w.ObjectMeta, &w.Spec.Replicas, &w.Status.Replicas, w.Spec.Selector})
	}
	for _, w := range state.Jobs {
		all = append(all, scalable{"Job", &w.ObjectMeta, &w.Spec.Parallelism, &w.Status.Active, w.Spec.Selector})
	}
	for _, w := range state.ReplicationControllers {
		all = append(all, scalable{"ReplicationController", &w.ObjectMeta, &w.Spec.Replicas, &w.Status.Replicas, metav1.SetAsLabelSelector(w.Spec.Selector)})
	}
	for _, w := range state.ReplicaSets {
		all = append(all, scalable{"ReplicaSet", &w.ObjectMeta, &w.Spec.Replicas, &w.Status.Replicas, w.Spec.Selector})
	}
	return all
}

func (e ReplicaEdit) apply(state *cluster.State) error {
	all := scalables(state)
	matches := slices.DeleteFunc(slices.Clone(all), func(s scalable) bool {
		return s.meta.Name != e.Name || e.Kind != "" && e.Kind != s.kind || e.Namespace != "" && e.Namespace != s.meta.Namespace
	})
	switch len(matches) {
	case 0:
		return fmt.Errorf("no such workload is named %q; the input has %s", e.Name, someOf(namesOf(all)))
	case 1:
	default:
		return fmt.Errorf("%q is ambiguous; say which of %s", e.Name, someOf(namesOf(matches)))
	}
	workload := matches[0]
	workload.set(e.Replicas)
	owners := sets.New(workload.meta.UID)
	for _, child := range all {
		if metav1.IsControlledBy(child.meta, workload.meta) {
			owners.Insert(child.meta.UID)
			child.set(min(e.Replicas, **child.desired))
		}
	}
	workload.dropSurplus(state, owners, int(e.Replicas))
	return nil
}

func (s scalable) set(replicas int32) {
	*s.desired, *s.current = &replicas, min(*s.current, replicas)
	s.meta.Generation++
}

func namesOf(workloads []scalable) []string {
	names := make([]string, len(workloads))
	for i, workload := range workloads {
		names[i] = workload.String()
	}
	return names
}

// dropSurplus deletes the pods beyond keep as a controller would: a StatefulSet's
// highest ordinals, and of others the waiting ones and then the youngest.
func (s scalable) dropSurplus(state *cluster.State, owners sets.Set[types.UID], keep int) {
	own := slices.DeleteFunc(podsOf(state, owners, s.meta.Namespace, s.selector), func(pod *corev1.Pod) bool {
		return pod.DeletionTimestamp != nil || podutil.IsPodTerminal(pod)
	})
	slices.SortFunc(own, s.keptLonger)
	surplus := sets.New(own[min(keep, len(own)):]...)
	state.Pods = slices.DeleteFunc(state.Pods, surplus.Has)
}

func (s scalable) keptLonger(a, b *corev1.Pod) int {
	byOrdinal := cmp.Or(cmp.Compare(len(a.Name), len(b.Name)), strings.Compare(a.Name, b.Name))
	if s.kind == "StatefulSet" {
		return byOrdinal
	}
	bound := func(pod *corev1.Pod) int { return min(len(pod.Spec.NodeName), 1) }
	return cmp.Or(bound(b)-bound(a), a.CreationTimestamp.Compare(b.CreationTimestamp.Time), byOrdinal)
}
