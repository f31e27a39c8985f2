package e2e

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/test/harness"
)

const guardedSingleton = `
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: api}
spec: {minReplicas: 1, maxReplicas: 1, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: api}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: api}
spec: {maxUnavailable: 0, selector: {matchLabels: {app: api}}}
`

func TestTheOnlyReplicaMovesToACheaperNodeAndNeverStopsServing(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{})
	large, small := harness.Group("large", "16", "64Gi"), harness.Group("small", "2", "8Gi")
	large.HourlyPrice, large.Size, small.HourlyPrice = 0.86, 1, 0.11
	cloud := c.StartCloud(large, small)
	api := harness.Deployment("api", 1, "500m", "1Gi")
	api.Spec.MinReadySeconds = 6
	c.Create(api)
	c.Apply(guardedSingleton)
	c.AwaitReadyPods("app=api", 1)
	old, history := c.Pods("app=api")[0], c.FollowPods()

	flags := briskly("--consolidate", "--surge-before-eviction", "--leader-elect=false")
	tandem := c.RunTandem(harness.Launch{Cloud: cloud}, flags...)
	c.Eventually("the pod is released", func() error { return harness.Equal(len(history.First(cluster.IsReleased)), 1) })
	tandem.Kill()
	c.RunTandem(harness.Launch{Cloud: cloud}, flags...)
	cloud.AwaitTarget("large", 0)
	c.Eventually("only the new pod is left", func() error { return harness.Equal(len(c.Pods("app=api")), 1) })

	ready := history.First(func(pod *corev1.Pod) bool { return pod.UID != old.UID && harness.Ready(pod) })
	stopped := history.First(func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	if len(ready) != 1 || len(stopped) != 1 || stopped[0].UID != old.UID || !ready[0].Seen.Before(stopped[0].Seen) {
		t.Errorf("want one new pod, ready before the old one stops; got ready %v and stopped %v", ready, stopped)
	}
	if !slices.ContainsFunc(history.First(harness.Evicted), func(pod harness.PodVersion) bool { return pod.UID == old.UID }) {
		t.Error("the old pod did not go through the Eviction API")
	}
	after, err := c.Client.AppsV1().Deployments(old.Namespace).Get(t.Context(), "api", metav1.GetOptions{})
	harness.Must(t, err)
	if *after.Spec.Replicas != 1 || after.Generation != 1 {
		t.Errorf("the Deployment was changed: %d replicas, in generation %d", *after.Spec.Replicas, after.Generation)
	}
	if orders := cloud.Orders(); len(orders) != 1 || cloud.Target("small") != 1 {
		t.Errorf("want one order for one small node, got %v", orders)
	}
}
