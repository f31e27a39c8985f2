// Package kubelet stands in for every kubelet of a test cluster, and for its cloud
// controller, node plugins and CSI provisioner. It runs the pods and renews the
// Lease of any node, whoever created that node.
package kubelet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	appslisters "k8s.io/client-go/listers/apps/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	storagelisters "k8s.io/client-go/listers/storage/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

const (
	workers           = 4
	defaultReadyDelay = time.Second
)

// errNotYet has a task tried again, and is no failure.
var errNotYet = errors.New("not yet")

// Options are the stand-in's timings. By default, pods start and stop at once.
type Options struct {
	// ReadyDelay runs from a Node's registration until it is ready. It is a second by default.
	ReadyDelay time.Duration
	// StartDelay runs from a pod's binding until it is running and ready.
	StartDelay time.Duration
	// StopDelay runs from a pod's deletion until it is gone.
	StopDelay time.Duration
	// NoControllers is for a cluster with no controller manager. The stand-in then
	// creates DaemonSet pods and lifts the not-ready taint itself, and sends no heartbeats.
	NoControllers bool
}

// Kubelet boots nodes, runs pods and provisions volumes.
type Kubelet struct {
	client  kubernetes.Interface
	options Options
	logf    func(format string, args ...any)

	nodes      corelisters.NodeLister
	pods       corelisters.PodLister
	claims     corelisters.PersistentVolumeClaimLister
	classes    storagelisters.StorageClassLister
	daemonSets appslisters.DaemonSetLister

	running sync.WaitGroup

	mu sync.Mutex
	// shapes has the machines that Boot started, by name.
	shapes map[string]Shape
	halted map[string]bool
}

// Start runs a stand-in until the context ends. It reports lasting failures to logf.
func Start(ctx context.Context, client kubernetes.Interface, options Options, logf func(string, ...any)) (*Kubelet, error) {
	factory := informers.NewSharedInformerFactory(client, 0)
	core := factory.Core().V1()
	options.ReadyDelay = cmp.Or(options.ReadyDelay, defaultReadyDelay)
	k := &Kubelet{
		client: client, options: options, logf: logf, shapes: map[string]Shape{}, halted: map[string]bool{},
		nodes: core.Nodes().Lister(), pods: core.Pods().Lister(), claims: core.PersistentVolumeClaims().Lister(),
		classes: factory.Storage().V1().StorageClasses().Lister(), daemonSets: factory.Apps().V1().DaemonSets().Lister(),
	}
	if err := follow(ctx, k, core.Pods().Informer(), k.podWork, k.syncPod); err != nil {
		return nil, err
	}
	if err := follow(ctx, k, core.Nodes().Informer(), k.nodeWork, k.syncNode); err != nil {
		return nil, err
	}
	claimWork := func(claim *corev1.PersistentVolumeClaim) (time.Duration, bool) {
		return 0, claim.Status.Phase != corev1.ClaimBound
	}
	if err := follow(ctx, k, core.PersistentVolumeClaims().Informer(), claimWork, k.syncClaim); err != nil {
		return nil, err
	}
	factory.Start(ctx.Done())
	for kind, synced := range factory.WaitForCacheSync(ctx.Done()) {
		if !synced {
			return nil, fmt.Errorf("the cache of %v did not fill", kind)
		}
	}
	if !options.NoControllers {
		k.running.Go(func() { k.sendHeartbeats(ctx) })
	}
	return k, nil
}

// Wait returns once the context has ended and all work has stopped.
func (k *Kubelet) Wait() { k.running.Wait() }

// task names one step in an object's life, so that a timer set for its start
// cannot hasten its end, nor touch a successor of the same name.
type task struct {
	cache.ObjectName
	uid      string
	deleting bool
}

func taskFor(object metav1.Object) task {
	return task{cache.MetaObjectToName(object), string(object.GetUID()), object.GetDeletionTimestamp() != nil}
}

// follow calls sync, after the delay, for each object that has work to be done.
func follow[O metav1.Object](ctx context.Context, k *Kubelet, informer cache.SharedIndexInformer,
	work func(O) (delay time.Duration, needed bool), sync func(context.Context, task) error) error {
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[task](20*time.Millisecond, time.Second))
	context.AfterFunc(ctx, queue.ShutDown)
	for range workers {
		k.running.Go(func() { k.drain(ctx, queue, sync) })
	}
	notice := func(object any) {
		if delay, needed := work(object.(O)); needed {
			queue.AddAfter(taskFor(object.(O)), delay)
		}
	}
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: notice, UpdateFunc: func(_, object any) { notice(object) }})
	return err
}

func (k *Kubelet) drain(ctx context.Context, queue workqueue.TypedRateLimitingInterface[task], sync func(context.Context, task) error) {
	const lasting = 10
	for {
		next, shutDown := queue.Get()
		if shutDown || ctx.Err() != nil {
			return
		}
		if err := sync(ctx, next); err == nil {
			queue.Forget(next)
		} else {
			if queue.NumRequeues(next) == lasting && !errors.Is(err, errNotYet) {
				k.logf("kubelet stand-in: %s: %v", next.ObjectName, err)
			}
			queue.AddRateLimited(next)
		}
		queue.Done(next)
	}
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func ignoreExists(err error) error {
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}
