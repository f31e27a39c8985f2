package metrics_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/source/metrics"
	"github.com/tandem/tandem/internal/testing/apitest"
	"github.com/tandem/tandem/internal/testing/fixture"
)

// hundredOnAQueue has every other workload at zero.
func hundredOnAQueue(change func(*hpa.Autoscaler)) *cluster.State {
	return fixture.State(fixture.Times(100, func(i int) fixture.Part {
		name := fmt.Sprint("worker-", i)
		return fixture.Edit(func(s *cluster.State) {
			fixture.Deployment(name, int32(i%2), fixture.Template("1", "")).AddTo(s)
			fixture.HPA("Deployment", name, 1, 1000).Queue(5, 5).With(change).AddTo(s)
		})
	}))
}

func TestExternalMetricsAreAskedNoMoreOftenThanByTheStockController(t *testing.T) {
	const minutes, syncsAMinute, awake = 2, 4, 50
	synced := func(a *hpa.Autoscaler) {
		a.Status.Conditions = []autoscalingv2.HorizontalPodAutoscalerCondition{{Type: autoscalingv2.AbleToScale, Status: corev1.ConditionTrue}}
	}
	ofKEDA := func(a *hpa.Autoscaler) { a.Labels = map[string]string{cluster.ScaledObjectLabel: a.Name} }
	for name, c := range map[string]struct {
		change func(*hpa.Autoscaler)
		mode   hpa.Mode
		want   int
	}{
		"any adapter":                   {synced, hpa.ModeForecast, minutes * syncsAMinute * awake},
		"KEDA, before its first sync":   {ofKEDA, hpa.ModeForecast, minutes * syncsAMinute * awake},
		"KEDA":                          {func(a *hpa.Autoscaler) { ofKEDA(a); synced(a) }, hpa.ModeForecast, 0},
		"driven, and so asked for once": {synced, hpa.ModeDrive, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			server, client := apitest.New(t)
			server.Serve("external.metrics.k8s.io", "v1beta1")
			config := hpa.DefaultConfig()
			config.Mode = c.mode
			poller := metrics.NewPoller(client, config, time.Second)
			defer poller.Close()
			state := hundredOnAQueue(c.change)
			// A loop a second, and replicas that change at each, as in a climb.
			for range minutes * 60 {
				for _, d := range state.Deployments {
					*d.Spec.Replicas += min(1, *d.Spec.Replicas)
				}
				poller.Fill(t.Context(), state)
				time.Sleep(time.Second)
			}
			if got := len(server.Requests(externalAPI)); got != c.want {
				t.Errorf("%s: %d requests, want %d", name, got, c.want)
			}
		})
	}
}

func TestADriverAsksNothingForATargetThatIsPausedAtZero(t *testing.T) {
	zeroed := func(a *hpa.Autoscaler) {
		a.Spec.MinReplicas = new(int32(0))
		a.Status.Conditions = []autoscalingv2.HorizontalPodAutoscalerCondition{{Type: autoscalingv2.ScaledToZero, Status: corev1.ConditionTrue}}
	}
	for want, change := range map[int]func(*hpa.Autoscaler){50: func(*hpa.Autoscaler) {}, 100: zeroed} {
		server, client := apitest.New(t)
		server.Serve("external.metrics.k8s.io", "v1beta1")
		inputs := cluster.NewIndex(hundredOnAQueue(change)).AutoscalerInputs()
		round := client.NewRound(inputs, nil)
		for _, in := range inputs {
			round.Read(t.Context(), in)
		}
		if got := len(server.Requests(externalAPI)); got != want {
			t.Errorf("%d requests, want %d", got, want)
		}
	}
}

func TestAStatusThatIsNewerThanTheLastAnswerServes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, poller := newPoller(t, time.Second)
		server.Serve("external.metrics.k8s.io", "v1beta1")
		server.Answer(externalAPI+"queue_length", `{"items": [{"value": "1"}]}`)
		a := apitest.Autoscaler(t, "web", onExternal("Queue_Length"))
		state := stateOf(a)
		for i, step := range []struct {
			change   func()
			answered bool
		}{
			{func() {}, true},
			{func() { *state.Deployments[0].Spec.Replicas = 9 }, true},
			{func() { a.Status = hpa.Status{DesiredReplicas: 9, CurrentMetrics: make([]hpa.MetricStatus, 1)} }, false},
			{func() { time.Sleep(15 * time.Second) }, true},
		} {
			step.change()
			if fill(t, poller, state); (first(state, "web").Total != nil) != step.answered {
				t.Errorf("step %d: the reading is %+v", i, first(state, "web"))
			}
		}
	})
}
