// Demo shows Tandem at work on a real control plane: load arrives, nodes are
// ordered and boot, pods are bound, and the nodes go again when the load does.
package main

import (
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/test/fakecloud"
	"github.com/tandem/tandem/test/harness"
)

const bootTime = 5 * time.Second

func main() { harness.Main(demo) }

func demo(t harness.T) {
	fmt.Println("Building Tandem and the control plane. The first time, this compiles Kubernetes and takes many minutes.")
	harness.TandemBinary(t)
	c := harness.Start(t, harness.Options{})
	cloud := c.StartCloud(group("compute", "8", "16Gi", 0.34), group("general", "4", "16Gi", 0.192), group("memory", "4", "32Gi", 0.252))
	fmt.Printf("\netcd, kube-apiserver, kube-scheduler and kube-controller-manager are up. While this runs, try:\n  kubectl --kubeconfig %s get nodes,pods\n", c.Kubeconfig)

	workloads, pods := []*appsv1.Deployment{harness.Deployment("web", 24, "1", "1Gi"), harness.Deployment("cache", 6, "500m", "12Gi")}, 0
	fmt.Println("\nThe load arrives on a cluster with no nodes. `tandem plan` says:")
	fmt.Println()
	for _, workload := range workloads {
		c.Create(workload)
		pods += int(*workload.Spec.Replicas)
	}
	c.AwaitUnschedulablePods("app", pods)
	fmt.Print(c.Tandem(harness.Launch{Cloud: cloud}, "plan"))

	fmt.Printf("\n`tandem run` carries it out. Machines take %s to boot.\n", bootTime)
	c.RunTandem(harness.Launch{Cloud: cloud}, "--scan-interval=1s",
		"--scale-down-unneeded-time=3s", "--scale-down-delay-after-add=3s", "--node-delete-delay-after-taint=1s")
	n := narrator{cluster: c, cloud: cloud, start: time.Now()}
	n.followUntil("every pod runs", func(now counts) bool { return now.ready == pods })

	fmt.Println("\nThe load ends. Scale-down waits 3 s here, not the usual 10 minutes.")
	for _, workload := range workloads {
		c.Scale(workload.Name, 0)
	}
	n.followUntil("every node is gone", func(now counts) bool { return now.nodes == 0 })
	fmt.Println("\nDone. Stopping the cluster and deleting its files.")
}

func group(name, cpu, memory string, price float64) fakecloud.Group {
	g := harness.Group(name, cpu, memory)
	g.HourlyPrice, g.BootTime = price, bootTime
	return g
}

type counts struct{ nodes, waiting, ready int }

// narrator prints each call that changes the cloud, and each change in the cluster.
type narrator struct {
	cluster *harness.Cluster
	cloud   *harness.Cloud
	start   time.Time
	told    int
	last    counts
}

func (n *narrator) followUntil(what string, done func(counts) bool) {
	n.cluster.Eventually(what, func() error {
		now := counts{
			nodes:   len(n.cluster.Nodes()),
			waiting: n.cluster.CountPods("app", func(pod *corev1.Pod) bool { return !harness.Bound(pod) }),
			ready:   n.cluster.CountPods("app", harness.Ready),
		}
		for _, call := range n.cloud.Writes()[n.told:] {
			n.told++
			if call.Method == fakecloud.DeleteNodes {
				n.say(call.At, "cloud    delete %v", call.Nodes)
			} else {
				n.say(call.At, "cloud    %s %+d", call.Group, call.Delta)
			}
		}
		if now != n.last {
			n.last = now
			n.say(time.Now(), "cluster  nodes: %d, pods waiting: %d, pods running: %d", now.nodes, now.waiting, now.ready)
		}
		return harness.Equal(done(now), true)
	})
}

func (n *narrator) say(at time.Time, format string, args ...any) {
	fmt.Printf("  %5.1fs  %s\n", at.Sub(n.start).Seconds(), fmt.Sprintf(format, args...))
}
