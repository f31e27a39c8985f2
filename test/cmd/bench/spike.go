package main

import (
	"fmt"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/test/harness"
	"github.com/tandem/tandem/test/internal/metricsapi"
)

// The load rises tenfold. The stock HPA controller may add a node's worth of
// pods at each sync, so its nine steps span two boot times.
const (
	spikeFrom, spikeTo = 4, 40
	spikeStep          = 4
	spikeSync          = 5 * time.Second
	spikeBoot          = 20 * time.Second
	spikeClimb         = ((spikeTo-spikeFrom)/spikeStep - 1) * spikeSync
	// spikeLimit is the least time in which any node autoscaler could have every replica ready.
	spikeLimit = max(spikeClimb, spikeBoot)
)

const spikeAutoscaler = `
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  maxReplicas: 100
  metrics:
  - {type: External, external: {metric: {name: requests}, target: {type: AverageValue, averageValue: 1}}}
  behavior:
    scaleUp: {tolerance: 0, policies: [{type: Pods, value: %d, periodSeconds: %.0f}]}
`

func (b *bench) spike(t harness.T) {
	b.repeat(t, "spike", b.only(tandem, clusterAutoscaler), func(r *trial) {
		var flags []string
		if r.program.name == tandem {
			// Tandem is told the boot time; by default it would assume a longer one, and order everything at once.
			flags = []string{"--hpa-sync-period=" + spikeSync.String(), "--default-boot-time=" + spikeBoot.String()}
		}
		measureSpike(r.t, r.program, flags, r.record)
	})
	b.repeat(t, "spike with --hpa-mode=off", b.only(tandem), func(r *trial) { measureSpike(r.t, r.program, []string{"--hpa-mode=off"}, r.record) })
}

// measureSpike times from the stock controller's first step, since the wait for that is mere phase.
func measureSpike(t harness.T, p program, flags []string, record func(measure, float64)) {
	c := harness.Start(t, harness.Options{StockHPA: true, HPASyncPeriod: spikeSync})
	load := metricsapi.New(c)
	load.Set("requests", strconv.Itoa(spikeFrom))
	load.ServeExternal()
	group := harness.Group("general", strconv.Itoa(spikeStep), "16Gi")
	group.Size, group.BootTime = spikeFrom/spikeStep, spikeBoot
	cloud := c.StartCloud(group)
	c.Create(harness.Deployment("web", spikeFrom, "1", "1Gi"))
	c.Apply(fmt.Sprintf(spikeAutoscaler, spikeStep, spikeSync.Seconds()))
	c.AwaitReadyPods("app=web", spikeFrom)
	c.RunTandem(harness.Launch{Binary: p.binary, Cloud: cloud}, append(flags, "--leader-elect=false", "--scan-interval=1s")...)
	cloud.AwaitLoops(2)

	reached := func(replicas int32) time.Time {
		c.Eventually("the stock controller scales", func() error {
			scale, err := c.Client.AppsV1().Deployments(metav1.NamespaceDefault).GetScale(t.Context(), "web", metav1.GetOptions{})
			if err != nil {
				return err
			}
			return harness.Equal(min(scale.Spec.Replicas, replicas), replicas)
		})
		return time.Now()
	}
	load.Set("requests", strconv.Itoa(spikeTo))
	start := reached(spikeFrom + 1)
	climbed := reached(spikeTo).Sub(start)
	c.AwaitReadyPods("app=web", spikeTo)
	ready := time.Since(start)
	cloud.AwaitLoops(3)

	record(measure{"seconds until the HPA has asked for every replica", "%.1f"}, climbed.Seconds())
	record(measure{"seconds until every replica is ready", "%.1f"}, ready.Seconds())
	record(measure{"the same, over the limit", "%.2f"}, ready.Seconds()/spikeLimit.Seconds())
	record(measure{"nodes at the end", "%.0f"}, float64(cloud.Target(group.Name)))
}
