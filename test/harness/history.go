package harness

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
)

// PodHistory follows a cluster's pods, so that a test can ask about states that have passed.
type PodHistory struct {
	mu       sync.Mutex
	versions []PodVersion
}

// PodVersion is a pod as it was at some time.
type PodVersion struct {
	*corev1.Pod
	Seen time.Time
}

// FollowPods records every version of every pod from now on.
func (c *Cluster) FollowPods() *PodHistory {
	c.t.Helper()
	h := &PodHistory{}
	record := func(object any) {
		if pod, ok := object.(*corev1.Pod); ok {
			h.mu.Lock()
			defer h.mu.Unlock()
			h.versions = append(h.versions, PodVersion{pod, time.Now()})
		}
	}
	informer := informers.NewSharedInformerFactory(c.Client, 0).Core().V1().Pods().Informer()
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: record, UpdateFunc: func(_, object any) { record(object) }, DeleteFunc: record})
	Must(c.t, err)
	ctx, cancel := context.WithCancel(c.t.Context())
	c.t.Cleanup(cancel)
	go informer.RunWithContext(ctx)
	c.Eventually("the pods are followed", func() error { return Equal(informer.HasSynced(), true) })
	return h
}

// First returns, in order of time, each pod's first version that passes a test such as Evicted.
func (h *PodHistory) First(test func(*corev1.Pod) bool) (first []PodVersion) {
	h.mu.Lock()
	defer h.mu.Unlock()
	found := map[types.UID]bool{}
	for _, version := range h.versions {
		if !found[version.UID] && test(version.Pod) {
			found[version.UID], first = true, append(first, version)
		}
	}
	return first
}

// Evicted reports whether the Eviction API has taken a pod.
func Evicted(pod *corev1.Pod) bool {
	return Condition(pod, corev1.DisruptionTarget).Reason == "EvictionByEvictionAPI"
}
