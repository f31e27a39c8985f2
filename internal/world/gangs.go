package world

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/simulator"
)

// scheduleGangs binds the waiting pods of each PodGroup if enough of them fit one domain, and returns the rest of the queue.
func (w *World) scheduleGangs(sim *simulator.Simulator, queue []*corev1.Pod, nodes []*simulator.Node) (rest []*corev1.Pod) {
	var groups []*cluster.PodGroup
	members := map[*cluster.PodGroup][]*corev1.Pod{}
	for _, pod := range queue {
		switch group := Find(w.PodGroups, pod.Namespace, cluster.PodGroupOf(pod)); {
		case cluster.PodGroupOf(pod) == "" || group != nil && !group.Binds():
			rest = append(rest, pod)
		case group != nil:
			if members[group] = append(members[group], pod); len(members[group]) == 1 {
				groups = append(groups, group)
			}
		}
	}
	for _, group := range groups {
		w.scheduleGang(sim, group, members[group], nodes)
	}
	return rest
}

func (w *World) scheduleGang(sim *simulator.Simulator, group *cluster.PodGroup, pods []*corev1.Pod, nodes []*simulator.Node) {
	key, domains := group.TopologyKey(), map[string][]*simulator.Node{}
	for _, node := range nodes {
		if domain, labelled := node.Object().Labels[key]; labelled || key == "" {
			domains[domain] = append(domains[domain], node)
		}
	}
	need := group.MinCount()
	for _, pod := range cluster.InNamespace(w.Pods, group.Namespace) {
		if node := w.Node(pod.Spec.NodeName); node != nil && cluster.PodGroupOf(pod) == group.Name && cluster.Active(pod) {
			need--
			maps.DeleteFunc(domains, func(domain string, _ []*simulator.Node) bool { return domain != node.Labels[key] })
		}
	}
	for _, domain := range slices.Sorted(maps.Keys(domains)) {
		chosen := map[*corev1.Pod]*simulator.Node{}
		if !sim.Try(func() bool {
			for _, pod := range pods {
				if node := w.place(sim, pod, domains[domain]); node != nil {
					chosen[pod] = node
				}
			}
			return len(chosen) >= need
		}) {
			continue
		}
		for _, pod := range pods {
			if node := chosen[pod]; node != nil {
				w.bind(pod, node.Object())
			}
		}
		return
	}
}

// Writes to ProvisioningRequests.
const (
	AnswerRequest Verb = "answer request"
	DeleteRequest Verb = "delete request"
)

// Requests is the controller's way to the world's ProvisioningRequests.
type Requests struct{ api }

// NewRequests returns them as seen through a link.
func NewRequests(w *World, link Link) Requests { return Requests{api{w, link}} }

// SetConditions replaces a request's conditions, unless it has changed.
func (r Requests) SetConditions(ctx context.Context, request *cluster.ProvisioningRequest, conditions []metav1.Condition) error {
	return r.write(ctx, AnswerRequest, request, func() {
		r.w.PutRequest(With(request, func(changed *cluster.ProvisioningRequest) { changed.Status.Conditions = conditions }))
	})
}

// Delete removes a request, unless it has changed.
func (r Requests) Delete(ctx context.Context, request *cluster.ProvisioningRequest) error {
	return r.write(ctx, DeleteRequest, request, func() { r.w.DropRequest(request) })
}

func (r Requests) write(ctx context.Context, verb Verb, request *cluster.ProvisioningRequest, change func()) error {
	return r.link(ctx, Call{Verb: verb, Name: request.Name}, func(int) error {
		switch stored := Find(r.w.ProvisioningRequests, request.Namespace, request.Name); {
		case stored == nil:
			return notFound(request.Name)
		case stored.ResourceVersion != request.ResourceVersion:
			return Conflict(request.Name)
		}
		change()
		return nil
	})
}

// PutRequest adds a request, or replaces the one of its name. States that were handed out keep their list.
func (w *World) PutRequest(request *cluster.ProvisioningRequest) {
	w.Touch(request)
	w.ProvisioningRequests = slices.Clone(w.ProvisioningRequests)
	Put(&w.ProvisioningRequests, request)
}

// DropRequest removes a request.
func (w *World) DropRequest(request *cluster.ProvisioningRequest) {
	w.Revision++
	w.ProvisioningRequests = slices.Clone(w.ProvisioningRequests)
	Drop(&w.ProvisioningRequests, request.Namespace, request.Name)
}
