package clusterapi

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// machineWatch keeps the Machines of some namespaces, so that a loop's reads do
// not grow with the number of nodes.
type machineWatch struct {
	informers []*machineInformer
	stop      context.CancelFunc
	running   sync.WaitGroup
}

type machineInformer struct {
	cache.SharedInformer
	// failure is the outcome of the latest list or watch request.
	failure atomic.Pointer[error]
}

func watchMachines(ctx context.Context, m *management, namespaces []string) (*machineWatch, error) {
	w := &machineWatch{}
	for _, namespace := range namespaces {
		informer, err := newMachineInformer(m, namespace)
		if err != nil {
			return nil, err
		}
		w.informers = append(w.informers, informer)
	}
	ctx, w.stop = context.WithCancel(context.WithoutCancel(ctx))
	for _, informer := range w.informers {
		w.running.Go(func() { informer.RunWithContext(ctx) })
	}
	return w, nil
}

func newMachineInformer(m *management, namespace string) (*machineInformer, error) {
	informer := &machineInformer{}
	machines := m.objects(kindMachine, namespace)
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			found, err := machines.List(ctx, options)
			informer.failure.Store(&err)
			return found, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			events, err := machines.Watch(ctx, options)
			// A server that cannot stream the first list refuses this, and a plain list follows.
			if err == nil || options.SendInitialEvents == nil {
				informer.failure.Store(&err)
			}
			return events, err
		},
	}
	informer.SharedInformer = cache.NewSharedInformer(cache.ToListWatcherWithWatchListSemantics(source, m.client), &unstructured.Unstructured{}, 0)
	return informer, informer.SetTransform(trimMachine)
}

// trimMachine stores the few fields that are read. One that cannot be decoded stays as it is, and is skipped.
func trimMachine(object any) (any, error) {
	if raw, ok := object.(*unstructured.Unstructured); ok {
		if m, err := decode[machine](raw); err == nil {
			m.ManagedFields, m.Labels = nil, nil
			return m, nil
		}
	}
	return object, nil
}

// all waits for the first listing. It fails while a watch is broken, since the copy may be old.
func (w *machineWatch) all(ctx context.Context) ([]*machine, error) {
	var machines []*machine
	for _, informer := range w.informers {
		err := wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, func(context.Context) (bool, error) {
			if failure := informer.failure.Load(); failure != nil && *failure != nil {
				return false, *failure
			}
			return informer.HasSynced(), nil
		})
		if err != nil {
			return nil, fmt.Errorf("watching Machines: %w", err)
		}
		for _, object := range informer.GetStore().List() {
			if m, ok := object.(*machine); ok {
				machines = append(machines, m)
			}
		}
	}
	return machines, nil
}

func (w *machineWatch) close() {
	w.stop()
	w.running.Wait()
}
