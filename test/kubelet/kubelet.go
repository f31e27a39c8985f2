// Package kubelet stands in for every kubelet of a test cluster, and for its
// CSI provisioner. It runs the pods of any node, whoever created that node.
// Nodes need no heartbeat, because the node lifecycle controller is left off.
package kubelet

import (
	"context"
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

const workers = 4

// Options are the stand-in's timings. The zero value acts at once.
type Options struct {
	// StartDelay runs from a pod's binding until it is running and ready.
	StartDelay time.Duration
	// StopDelay runs from a pod's deletion until it is gone.
	StopDelay time.Duration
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
}

// Start runs a stand-in until the context ends. It reports lasting failures to logf.
func Start(ctx context.Context, client kubernetes.Interface, options Options, logf func(string, ...any)) (*Kubelet, error) {
	factory := informers.NewSharedInformerFactory(client, 0)
	core := factory.Core().V1()
	k := &Kubelet{
		client: client, options: options, logf: logf,
		nodes: core.Nodes().Lister(), pods: core.Pods().Lister(), claims: core.PersistentVolumeClaims().Lister(),
		classes: factory.Storage().V1().StorageClasses().Lister(), daemonSets: factory.Apps().V1().DaemonSets().Lister(),
	}
	if err := follow(ctx, k, core.Pods().Informer(), k.podWork, k.syncPod); err != nil {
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
			if queue.NumRequeues(next) == lasting {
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
