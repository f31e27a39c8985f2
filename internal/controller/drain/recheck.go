package drain

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/planner/shrink"
)

// fresh is a node and its pods, as the API server has them now.
type fresh struct {
	shrink.Drain
	node *corev1.Node
	pods []*corev1.Pod
}

// recheck reads the node and its pods past every cache, and fails if the node must stay.
func (t *target) recheck(ctx context.Context) (fresh, error) {
	var seen fresh
	err := persist(ctx, func(ctx context.Context) (err error) {
		if seen.node, err = t.Client.CoreV1().Nodes().Get(ctx, t.node.Name, metav1.GetOptions{}); err != nil {
			return err
		}
		seen.pods, err = t.podsOn(ctx, t.node.Name)
		return err
	})
	if err != nil {
		return seen, fmt.Errorf("reading the node and its pods: %w", err)
	}
	seen.Drain, err = t.judge(seen.node, seen.pods)
	return seen, err
}

func (d *Drainer) podsOn(ctx context.Context, node string) ([]*corev1.Pod, error) {
	return d.listPods(ctx, metav1.NamespaceAll, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.nodeName", node).String()})
}

func (d *Drainer) listPods(ctx context.Context, namespace string, options metav1.ListOptions) ([]*corev1.Pod, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	list, err := d.Client.CoreV1().Pods(namespace).List(ctx, options)
	if err != nil {
		return nil, err
	}
	pods := make([]*corev1.Pod, len(list.Items))
	for i := range list.Items {
		pods[i] = &list.Items[i]
	}
	return pods, nil
}

// judge finds what has changed since the plan. Budgets are not its business: once
// evictions have begun, a spent budget only means that the next one must wait.
func (t *target) judge(node *corev1.Node, pods []*corev1.Pod) (shrink.Drain, error) {
	t.state.Now = t.Now()
	verdict := t.inspector.Inspect(node, pods)
	switch {
	case node.UID != t.node.UID:
		return verdict, errReplaced
	case !cluster.HasTaint(node, ToBeDeleted):
		return verdict, calledOff("someone took the node's taint off")
	case !t.marked && metav1.HasAnnotation(node.ObjectMeta, deletingAnnotation):
		return verdict, errAlreadyDeleting
	case t.down.Cause == plan.CauseUnready && t.Planner.Groups.IsReady(node) && !t.Planner.Groups.IsReady(t.node):
		return verdict, calledOff("the node is ready again")
	}
	for _, pod := range verdict.Evict {
		if !t.planned.Has(pod.UID) {
			return verdict, calledOff(fmt.Sprintf("pod %s landed on the node after the plan was made", klog.KObj(pod)))
		}
	}
	for _, blocker := range verdict.Blockers {
		if blocker.Check != plan.CheckPodDisruptionBudget {
			return verdict, calledOff(blocker.Message)
		}
	}
	return verdict, nil
}

// confirm is the second look, before any eviction. Here the budgets count too, so
// that a drain that could not finish does not start.
func (t *target) confirm(ctx context.Context) error {
	seen, err := t.recheck(ctx)
	if err != nil {
		return err
	}
	if err := t.readBudgets(ctx, seen.Evict); err != nil {
		return fmt.Errorf("reading PodDisruptionBudgets: %w", err)
	}
	if blockers := t.inspector.Inspect(seen.node, seen.pods).Blockers; len(blockers) > 0 {
		return calledOff(blockers[0].Message)
	}
	return nil
}

func (t *target) readBudgets(ctx context.Context, pods []*corev1.Pod) error {
	namespaces := sets.New[string]()
	for _, pod := range pods {
		namespaces.Insert(pod.Namespace)
	}
	t.state.PodDisruptionBudgets = nil
	for _, namespace := range sets.List(namespaces) {
		err := persist(ctx, func(ctx context.Context) error {
			list, err := t.Client.PolicyV1().PodDisruptionBudgets(namespace).List(ctx, metav1.ListOptions{})
			if err != nil {
				return err
			}
			for i := range list.Items {
				t.state.PodDisruptionBudgets = append(t.state.PodDisruptionBudgets, &list.Items[i])
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	t.reindex()
	return nil
}

// reindex follows every change to the state's objects.
func (t *target) reindex() {
	t.workloads = demand.NewWorkloads(&t.state, t.Planner.Demand)
	t.inspector = shrink.NewInspector(&t.state, t.workloads, t.Planner.Shrink)
}
