package soak

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/test/fakecloud"
	"github.com/tandem/tandem/test/harness"
)

const (
	workloads   = 4
	maxReplicas = 25
	longest     = 24 * time.Hour

	buffer = `{apiVersion: autoscaling.x-k8s.io/v1beta1, kind: CapacityBuffer, metadata: {name: spare},
  spec: {scalableRef: {apiGroup: apps, kind: Deployment, name: app-0}, replicas: %d}}`
	quota = `{apiVersion: autoscaling.x-k8s.io/v1beta1, kind: CapacityQuota, metadata: {name: all}, spec: {limits: {resources: {cpu: 200}}}}`
)

var everyFeature = []string{
	"--steer-pods", "--consolidate", "--disruption-budget=nodes=30%", "--surge-before-eviction", "--max-spot-share=0.5", "--predict=on",
	"--enable-provisioning-requests", "--capacity-buffer-controller-enabled", "--capacity-buffer-pod-injection-enabled", "--capacity-quotas-enabled",
}

type soak struct {
	*harness.Cluster
	t        *testing.T
	cloud    *harness.Cloud
	flags    []string
	random   *rand.Rand
	replicas []*harness.Autoscaler
	wanted   [workloads]int32
}

func TestTwoReplicasSurviveAndStayFlat(t *testing.T) {
	duration := soakDuration(t)
	for name, flags := range map[string][]string{"defaults": nil, "every feature": everyFeature} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			start(t, flags).run(duration)
		})
	}
}

// The failures come early, so that one process leads for all of the measured part.
func (s *soak) run(duration time.Duration) {
	t := s.t
	s.Apply(fmt.Sprintf(buffer, 3))
	s.churn(duration / 10)
	s.leader().Kill()
	s.churn(duration / 10)
	s.RestartAPIServer()
	s.churn(duration / 5)

	leader := s.leader()
	var samples []usage
	for end := time.Now().Add(duration * 3 / 5); time.Now().Before(end) || len(samples) < 6; {
		s.step()
		samples = append(samples, s.usageOf(leader))
	}
	s.wantFlat(samples)

	for i := range workloads {
		s.Scale(workloadName(i), 0)
	}
	s.Apply(fmt.Sprintf(buffer, 0))
	s.AwaitNodes(0)
	t.Logf("%d loops, %d orders, %d deletions", len(s.cloud.Calls(fakecloud.Refresh)), len(s.cloud.Orders()), len(s.cloud.Calls(fakecloud.DeleteNodes)))
	for _, call := range s.cloud.Writes() {
		if call.Err != nil {
			t.Errorf("the cloud had to refuse %s", call)
		}
	}
}

func soakDuration(t *testing.T) time.Duration {
	text := os.Getenv("TANDEM_SOAK")
	if text == "" {
		t.Skip("skipped: set TANDEM_SOAK to a duration, or run make soak")
	}
	duration, err := time.ParseDuration(text)
	if err != nil || duration <= 0 || duration > longest {
		t.Fatalf("TANDEM_SOAK is %q, want a duration of up to %s", text, longest)
	}
	return duration
}

func workloadName(i int) string { return fmt.Sprint("app-", i) }

func start(t *testing.T, flags []string) *soak {
	s := &soak{Cluster: harness.Start(t, harness.Options{}), t: t, flags: flags, random: rand.New(rand.NewPCG(1, 0))}
	var groups []fakecloud.Group
	for _, zone := range []string{"a", "b"} {
		group := harness.Group("general-"+zone, "4", "16Gi")
		group.MaxSize, group.Shape.Labels[corev1.LabelTopologyZone] = 50, zone
		group.HourlyPrice = 0.2
		groups = append(groups, group)
	}
	// Its cores are cheaper, so there is something to replace as the load moves.
	large := harness.Group("large", "16", "64Gi")
	large.HourlyPrice = 0.6
	s.cloud = s.StartCloud(append(groups, large)...)
	for _, crd := range []string{"capacitybuffers", "capacityquotas", "provisioningrequests"} {
		s.ApplyFile(harness.Path(t, "deploy/crd/optional/"+crd+".yaml"))
	}
	s.Apply(quota)
	for i := range workloads {
		s.Create(harness.Deployment(workloadName(i), 0, fmt.Sprintf("%dm", 300*(i+1)), "1Gi"))
	}
	return s
}

// supervise keeps two replicas running, as a Deployment would. A leader that
// could not renew its lease exits.
func (s *soak) supervise() {
	s.replicas = slices.DeleteFunc(s.replicas, (*harness.Autoscaler).Exited)
	for len(s.replicas) < 2 {
		s.replicas = append(s.replicas, s.RunTandem(harness.Launch{Cloud: s.cloud, MayExit: true}, append([]string{
			"--scan-interval=500ms", "--scale-down-unneeded-time=2s", "--scale-down-delay-after-add=2s",
			"--scale-down-delay-after-failure=2s", "--unremovable-node-recheck-timeout=2s", "--node-delete-delay-after-taint=500ms",
		}, s.flags...)...))
	}
}

func (s *soak) churn(duration time.Duration) {
	for end := time.Now().Add(duration); time.Now().Before(end); {
		s.step()
	}
}

// step resizes one workload, and waits until every pod runs.
func (s *soak) step() {
	i := s.random.IntN(workloads)
	s.wanted[i] = s.random.Int32N(maxReplicas + 1)
	s.Scale(workloadName(i), s.wanted[i])
	total := 0
	for _, replicas := range s.wanted {
		total += int(replicas)
	}
	loops := len(s.cloud.Calls(fakecloud.Refresh))
	s.Eventually("every pod runs, a few loops later", func() error {
		s.supervise()
		if len(s.cloud.Calls(fakecloud.Refresh)) < loops+4 {
			return fmt.Errorf("no replica is running loops")
		}
		return harness.Equal(s.CountPods("app", harness.Ready), total)
	})
}
