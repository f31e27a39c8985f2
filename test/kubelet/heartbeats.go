package kubelet

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	applycoordination "k8s.io/client-go/applyconfigurations/coordination/v1"
	applymeta "k8s.io/client-go/applyconfigurations/meta/v1"
)

// A real kubelet's defaults.
const (
	heartbeatInterval = 10 * time.Second
	leaseSeconds      = 40
)

// Halt stops a node's kubelet: it sends no more heartbeats, and starts and stops no pod.
func (k *Kubelet) Halt(name string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.halted[name] = true
}

func (k *Kubelet) isHalted(name string) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.halted[name]
}

func (k *Kubelet) sendHeartbeats(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		nodes, _ := k.nodes.List(labels.Everything())
		for _, node := range nodes {
			if !k.isHalted(node.Name) {
				// The next heartbeat makes up for one that failed.
				_ = k.renewLease(ctx, node)
			}
		}
	}, heartbeatInterval)
}

func (k *Kubelet) renewLease(ctx context.Context, node *corev1.Node) error {
	lease := applycoordination.Lease(node.Name, corev1.NamespaceNodeLease).
		WithOwnerReferences(applymeta.OwnerReference().WithAPIVersion("v1").WithKind("Node").WithName(node.Name).WithUID(node.UID)).
		WithSpec(applycoordination.LeaseSpec().WithHolderIdentity(node.Name).WithLeaseDurationSeconds(leaseSeconds).WithRenewTime(metav1.NowMicro()))
	_, err := k.client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Apply(ctx, lease, metav1.ApplyOptions{FieldManager: "kubelet", Force: true})
	return err
}

func readiness(node *corev1.Node) corev1.ConditionStatus {
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return condition.Status
		}
	}
	return corev1.ConditionUnknown
}

// nodeWork is for a Node that another program created with no status, or whose heartbeats came late.
func (k *Kubelet) nodeWork(node *corev1.Node) (time.Duration, bool) {
	return k.options.ReadyDelay, readiness(node) == corev1.ConditionUnknown
}

func (k *Kubelet) syncNode(ctx context.Context, t task) error {
	node, err := k.nodes.Get(t.Name)
	if err != nil || taskFor(node) != t || readiness(node) != corev1.ConditionUnknown || k.isHalted(t.Name) {
		return ignoreNotFound(err)
	}
	return ignoreNotFound(k.reportReady(ctx, t.Name))
}

func (k *Kubelet) reportReady(ctx context.Context, name string) error {
	status := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"Ready","status":"True","reason":"KubeletReady","lastHeartbeatTime":%[1]q,"lastTransitionTime":%[1]q}]}}`,
		time.Now().Format(time.RFC3339))
	node, err := k.client.CoreV1().Nodes().Patch(ctx, name, types.StrategicMergePatchType, status, metav1.PatchOptions{}, "status")
	switch {
	case err != nil:
		return err
	case k.options.NoControllers:
		return editNode(ctx, k.client, name, func(node *corev1.Node) { untaint(node, corev1.TaintNodeNotReady) })
	default:
		return k.renewLease(ctx, node)
	}
}
