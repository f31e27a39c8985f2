package judge

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/tandem/tandem/test/harness"
	"github.com/tandem/tandem/test/kubelet"
)

const (
	// allowAnnotation names the only nodes that the extender lets a pod have, with commas between.
	allowAnnotation = "test.tandem.autoscaling/allow"

	schedulerConfig = `
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {kubeconfig: %q, qps: 1000, burst: 2000}
leaderElection: {leaderElect: false}
percentageOfNodesToScore: 100
extenders: [{urlPrefix: %q, filterVerb: filter, nodeCacheCapable: true, httpTimeout: 1m}]
`
)

// extender hears from kube-scheduler which nodes passed all of its filters.
// Steering a pod by node affinity instead would change the verdict, because
// topology spread counts only the nodes that the affinity allows.
type extender struct {
	mu       sync.Mutex
	feasible map[types.UID][]string
}

func startCourt(t *testing.T) (*harness.Cluster, *extender) {
	e := &extender{feasible: map[types.UID][]string{}}
	server := httptest.NewServer(e)
	t.Cleanup(server.Close)
	c := harness.Start(t, harness.Options{NoControllerManager: true, NoScheduler: true, Kubelet: kubelet.Options{ReadyDelay: time.Millisecond}})
	// A preemptor that misses its victims' last event would otherwise wait five minutes for its next turn.
	c.StartScheduler("--pod-max-in-unschedulable-pods-duration=10s", "--config="+harness.WriteFile(t, "scheduler.yaml", fmt.Sprintf(schedulerConfig, c.Kubeconfig, server.URL)))
	return c, e
}

func (e *extender) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var args extenderv1.ExtenderArgs
	if err := json.NewDecoder(r.Body).Decode(&args); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	e.mu.Lock()
	e.feasible[args.Pod.UID] = slices.Sorted(slices.Values(*args.NodeNames))
	e.mu.Unlock()
	allowed := slices.DeleteFunc(*args.NodeNames, func(node string) bool {
		return !slices.Contains(strings.Split(args.Pod.Annotations[allowAnnotation], ","), node)
	})
	_ = json.NewEncoder(w).Encode(extenderv1.ExtenderFilterResult{NodeNames: &allowed})
}

func (e *extender) heard(pod *corev1.Pod) []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.feasible[pod.UID]
}

// verdict is what the scheduler says of one pod.
type verdict struct {
	feasible []string
	refusal  string
}

// ask submits a pod. It stays in the cluster only if it fits the allowed node.
func (h *hearing) ask(pod *corev1.Pod, allow string) (v verdict) {
	pods := h.Client.CoreV1().Pods(pod.Namespace)
	pod = pod.DeepCopy()
	pod.Annotations = map[string]string{allowAnnotation: allow}
	pod, err := pods.Create(h.t.Context(), pod, metav1.CreateOptions{})
	harness.Must(h.t, err)
	h.Eventually("the scheduler has tried "+pod.Name, func() error {
		now, err := pods.Get(h.t.Context(), pod.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		v = verdict{h.extender.heard(pod), harness.Condition(now, corev1.PodScheduled).Message}
		return harness.Equal(slices.Contains(v.feasible, allow) || harness.Unschedulable(now), true)
	})
	if !slices.Contains(v.feasible, allow) {
		harness.Must(h.t, pods.Delete(h.t.Context(), pod.Name, *metav1.NewDeleteOptions(0)))
	}
	return v
}

// awaitScheduler waits until the scheduler's cache holds just the nodes that
// exist, each past its booting taint. A pod that fits nowhere finds that out:
// its refusal counts the nodes, by the first filter that each one fails.
func (h *hearing) awaitScheduler() {
	canary := harness.Pod("canary", "1000", "1Gi")
	canary.Spec.Tolerations = []corev1.Toleration{{Key: taintKey, Operator: corev1.TolerationOpExists}}
	want := "no nodes available"
	if nodes := len(h.Nodes()); nodes > 0 {
		want = fmt.Sprintf("%d Insufficient cpu", nodes)
	}
	h.Eventually("the scheduler knows every node", func() error {
		refusal := h.ask(canary, "").refusal
		if !strings.Contains(" "+refusal, " "+want) || strings.Contains(refusal, "taint") {
			return fmt.Errorf("it says %q, want %q", refusal, want)
		}
		return nil
	})
}
