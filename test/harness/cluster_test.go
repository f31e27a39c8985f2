package harness_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/tandem/tandem/csi"
	"github.com/tandem/tandem/test/harness"
)

const storageAndDaemon = `
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: disk}
provisioner: disk.example.com
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec: {containers: [{name: main, image: agent}]}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: 3
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec: {containers: [{name: main, image: db}]}
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {storageClassName: disk, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
`

// The end-to-end tests would pass for the wrong reasons if the cluster enforced less than a real one.
func TestClusterEnforcesWhatARealOneDoes(t *testing.T) {
	c := harness.Start(t, harness.Options{Audit: true})

	t.Run("NodeLife", func(t *testing.T) { checkANodesLife(t, c.In(t)) })
	t.Run("Quotas", func(t *testing.T) { checkQuotas(c.In(t)) })

	t.Run("AttachLimits", func(t *testing.T) {
		c := c.In(t)
		c.Apply(storageAndDaemon)
		group := harness.Group("general", "4", "16Gi")
		group.Size, group.Shape.AttachLimits = 1, csi.Limits{"disk.example.com": 2}
		c.StartCloud(group)
		c.AwaitReadyPods("app=agent", 1)
		c.AwaitReadyPods("app=db", 2)
		c.AwaitUnschedulablePods("app=db", 1)
	})

	t.Run("RBAC", func(t *testing.T) {
		c := c.In(t)
		c.Apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: nobody}}")
		nobody := c.ServiceAccount("default", "nobody")
		config, err := clientcmd.BuildConfigFromFlags("", nobody.Kubeconfig)
		harness.Must(t, err)
		err = kubernetes.NewForConfigOrDie(config).CoreV1().Nodes().Delete(t.Context(), "general-1", metav1.DeleteOptions{})
		if !apierrors.IsForbidden(err) {
			t.Fatalf("an account with no rights deleted a node and got %v", err)
		}
		want := harness.Request{Verb: "delete", Resource: "nodes", Name: "general-1", Code: http.StatusForbidden}
		c.Eventually("the attempt is in the audit log", func() error { return harness.Equal(slices.Contains(c.Writes(nobody.User), want), true) })
	})

	t.Run("Aggregation", func(t *testing.T) {
		c.In(t).ServeAPI("example.com", "v1", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/apis/example.com/v1" {
				http.NotFound(w, r)
				return
			}
			w.Header().Set("Content-Type", "application/json")
			_, _ = fmt.Fprint(w, `{"kind":"APIResourceList","apiVersion":"v1","groupVersion":"example.com/v1","resources":[]}`)
		}))
	})

	c.RestartAPIServer()
	c.Create(harness.Deployment("web", 2, "100m", "100Mi"))
	c.AwaitReadyPods("app=web", 2)
	c.Scale("web", 0)
	c.Eventually("deleted pods are gone", func() error { return harness.Equal(len(c.Pods("app=web")), 0) })
}
