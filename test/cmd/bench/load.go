package main

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/tandem/tandem/internal/testing/workloadgen"
	"github.com/tandem/tandem/test/harness"
)

const namespace = metav1.NamespaceDefault

// loader puts generated objects into a cluster.
type loader struct {
	t      harness.T
	client kubernetes.Interface

	mu sync.Mutex
	// uids maps generated UIDs to those that the API server gave.
	uids map[types.UID]types.UID
}

func newLoader(t harness.T, c *harness.Cluster) *loader {
	return &loader{t: t, client: c.Client, uids: map[types.UID]types.UID{}}
}

type object interface {
	metav1.Object
	runtime.Object
}

func createAll[O object](l *loader, objects []O, create func(context.Context, O, metav1.CreateOptions) (O, error)) {
	var calls errgroup.Group
	calls.SetLimit(32)
	for _, generated := range objects {
		calls.Go(func() error {
			fresh := generated.DeepCopyObject().(O)
			l.remap(fresh)
			created, err := create(l.t.Context(), fresh, metav1.CreateOptions{})
			if err != nil {
				return err
			}
			l.mu.Lock()
			defer l.mu.Unlock()
			l.uids[generated.GetUID()] = created.GetUID()
			return nil
		})
	}
	harness.Must(l.t, calls.Wait())
}

func (l *loader) remap(o object) {
	l.mu.Lock()
	defer l.mu.Unlock()
	o.SetUID("")
	owners := o.GetOwnerReferences()
	for i := range owners {
		owners[i].UID = l.uids[owners[i].UID]
	}
}

func (l *loader) nodes(nodes []*corev1.Node) { createAll(l, nodes, l.client.CoreV1().Nodes().Create) }

func (l *loader) storage(w *workloadgen.Workload) {
	createAll(l, w.StorageClasses, l.client.StorageV1().StorageClasses().Create)
	createAll(l, w.CSIDrivers, l.client.StorageV1().CSIDrivers().Create)
}

func (l *loader) replicaSets(w *workloadgen.Workload) {
	createAll(l, w.ReplicaSets, l.client.AppsV1().ReplicaSets(namespace).Create)
}

// pods leaves their status to the scheduler and the kubelet stand-in.
func (l *loader) pods(pods []*corev1.Pod) {
	createAll(l, pods, l.client.CoreV1().Pods(namespace).Create)
}

// refusedPods writes the scheduler's verdict too, for a cluster that has no scheduler.
func (l *loader) refusedPods(pods []*corev1.Pod) {
	client := l.client.CoreV1().Pods(namespace)
	createAll(l, pods, func(ctx context.Context, pod *corev1.Pod, options metav1.CreateOptions) (*corev1.Pod, error) {
		created, err := client.Create(ctx, pod, options)
		if err != nil {
			return nil, err
		}
		created.Status.Conditions = pod.Status.Conditions
		return client.UpdateStatus(ctx, created, metav1.UpdateOptions{})
	})
}

// remove deletes ReplicaSets and their pods.
func (l *loader) remove(sets []*appsv1.ReplicaSet) {
	var names []string
	for _, set := range sets {
		names = append(names, set.Name)
		harness.Must(l.t, l.client.AppsV1().ReplicaSets(namespace).Delete(l.t.Context(), set.Name, metav1.DeleteOptions{}))
	}
	theirs := metav1.ListOptions{LabelSelector: fmt.Sprintf("app in (%s)", strings.Join(names, ","))}
	harness.Must(l.t, l.client.CoreV1().Pods(namespace).DeleteCollection(l.t.Context(), *metav1.NewDeleteOptions(0), theirs))
}
