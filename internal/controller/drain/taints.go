package drain

import (
	"context"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/nodegroups"
)

// The taints' keys. Their value is the time in Unix seconds.
const (
	ToBeDeleted       = nodegroups.TaintToBeDeleted
	DeletionCandidate = nodegroups.TaintDeletionCandidate
	// BufferRoom has the prefix that keeps a taint out of a group's template, here and in Cluster Autoscaler.
	BufferRoom = "status-taint.cluster-autoscaler.kubernetes.io/capacity-buffer"
)

const editTimeout = 15 * time.Second

// addTaint gives the node one of those taints, and reports whether it lacked it.
func addTaint(node *corev1.Node, key string, now time.Time) bool {
	if cluster.HasTaint(node, key) {
		return false
	}
	effect := corev1.TaintEffectNoSchedule
	if key != ToBeDeleted {
		effect = corev1.TaintEffectPreferNoSchedule
	}
	node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key, Value: strconv.FormatInt(now.Unix(), 10), Effect: effect})
	return true
}

// removeTaint takes a taint off the node, and reports whether it had it.
func removeTaint(node *corev1.Node, key string) bool {
	had := cluster.HasTaint(node, key)
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
	return had
}

// editNode reads a node from the API server and writes it back if change says so. It
// never starts from a cached node, which is trimmed, and it updates rather than
// patches, since Cluster Autoscaler's role may not patch.
func editNode(ctx context.Context, client kubernetes.Interface, name string, change func(*corev1.Node) (changed bool, err error)) error {
	ctx, cancel := context.WithTimeout(ctx, editTimeout)
	defer cancel()
	return retry.RetryOnConflict(wait.Backoff{Steps: 5, Duration: 10 * time.Millisecond, Factor: 2}, func() error {
		node, err := client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if changed, err := change(node); err != nil || !changed {
			return err
		}
		_, err = client.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{})
		return err
	})
}
