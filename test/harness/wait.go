package harness

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Patience is how long a wait lasts. It is sized for a machine that is busy with other work.
const Patience = 3 * time.Minute

// Eventually waits until check returns nil, and otherwise ends the test with its
// last error. It gives up at once if a process has died.
func (c *Cluster) Eventually(what string, check func() error) {
	c.t.Helper()
	c.Within(Patience, what, check)
}

// Within is Eventually with a limit of its own.
func (c *Cluster) Within(limit time.Duration, what string, check func() error) {
	c.t.Helper()
	deadline := time.Now().Add(limit)
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		for _, p := range c.processes {
			if p.Exited() && !p.mayExit.Load() {
				c.t.Fatalf("waiting until %s: %s ended (%s)", what, p.name, p.cmd.ProcessState)
			}
		}
		if time.Now().After(deadline) || c.t.Context().Err() != nil {
			c.t.Fatalf("waited %s until %s: %v", limit, what, err)
		}
		time.Sleep(pause)
	}
}

// Equal returns an error for Eventually unless the two are equal.
func Equal[V comparable](got, want V) error {
	if got != want {
		return fmt.Errorf("got %v, want %v", got, want)
	}
	return nil
}

// Nodes lists the nodes.
func (c *Cluster) Nodes() []corev1.Node {
	c.t.Helper()
	list, err := c.Client.CoreV1().Nodes().List(c.t.Context(), metav1.ListOptions{})
	Must(c.t, err)
	return list.Items
}

// Pods lists the pods of all namespaces that match a label selector.
func (c *Cluster) Pods(selector string) []corev1.Pod {
	c.t.Helper()
	list, err := c.Client.CoreV1().Pods(metav1.NamespaceAll).List(c.t.Context(), metav1.ListOptions{LabelSelector: selector})
	Must(c.t, err)
	return list.Items
}

// CountPods counts the pods that match a label selector and pass a test, such as Ready.
func (c *Cluster) CountPods(selector string, test func(*corev1.Pod) bool) int {
	c.t.Helper()
	count, pods := 0, c.Pods(selector)
	for i := range pods {
		if test(&pods[i]) {
			count++
		}
	}
	return count
}

// AwaitNodes waits until there are exactly so many nodes.
func (c *Cluster) AwaitNodes(want int) {
	c.t.Helper()
	c.Eventually("the number of nodes is right", func() error { return Equal(len(c.Nodes()), want) })
}

// AwaitReadyPods waits until exactly so many matching pods are ready.
func (c *Cluster) AwaitReadyPods(selector string, want int) {
	c.t.Helper()
	c.Eventually("the pods "+selector+" are ready", func() error { return Equal(c.CountPods(selector, Ready), want) })
}

// AwaitUnschedulablePods waits until the scheduler has refused exactly so many matching pods.
func (c *Cluster) AwaitUnschedulablePods(selector string, want int) {
	c.t.Helper()
	c.Eventually("the pods "+selector+" are unschedulable", func() error { return Equal(c.CountPods(selector, Unschedulable), want) })
}

// Ready reports whether a pod is ready and not being deleted.
func Ready(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && Condition(pod, corev1.PodReady).Status == corev1.ConditionTrue
}

// Bound reports whether a pod has a node.
func Bound(pod *corev1.Pod) bool { return pod.Spec.NodeName != "" }

// Unschedulable reports whether the scheduler has found no node for a pod.
func Unschedulable(pod *corev1.Pod) bool {
	return !Bound(pod) && Condition(pod, corev1.PodScheduled).Reason == corev1.PodReasonUnschedulable
}

// Condition returns one of a pod's conditions, or the zero value.
func Condition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == kind {
			return condition
		}
	}
	return corev1.PodCondition{}
}
