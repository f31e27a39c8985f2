package metrics_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/source/metrics"
	"github.com/tandem/tandem/internal/testing/apitest"
	"github.com/tandem/tandem/internal/testing/fixture"
)

const (
	externalAPI = "/apis/external.metrics.k8s.io/v1beta1/namespaces/default/"
	usageAPI    = "/apis/metrics.k8s.io/v1beta1/namespaces/default/pods"

	everyType = `metrics:
- {type: Resource, resource: {name: cpu}}
- {type: ContainerResource, containerResource: {name: memory, container: app}}
- {type: Pods, pods: {metric: {name: busy}}}
- {type: Object, object: {metric: {name: hits}, describedObject: {apiVersion: example.com/v1, kind: Route, name: shop}}}
- {type: Object, object: {metric: {name: hits}, describedObject: {kind: Namespace, name: another}}}
- {type: External, external: {metric: {name: queue, selector: {matchLabels: {topic: orders}}}}}`

	usageItems = `[
		{"metadata": {"name": "web-v1-0"}, "timestamp": "2026-03-02T12:00:00Z", "window": "30s", "containers": [
			{"name": "app", "usage": {"cpu": "250000000n", "memory": "1Ki"}}, {"name": "proxy", "usage": {"cpu": "50m"}}]},
		{"metadata": {"name": "web-v1-1"}, "containers": [{"name": "app", "usage": {"cpu": "1"}}, {"name": "proxy"}]},
		{"metadata": {"name": "other"}, "containers": [{"name": "app", "usage": {"cpu": "9"}}]}]`
)

func everyReading() hpa.Readings {
	return hpa.Readings{
		{Pods: map[string]hpa.Sample{"web-v1-0": {Milli: 300, At: fixture.Now(), Window: 30 * time.Second}}},
		{Pods: map[string]hpa.Sample{"web-v1-0": {Milli: 1024_000, At: fixture.Now(), Window: 30 * time.Second}}},
		{Pods: map[string]hpa.Sample{"web-v1-1": {Milli: 500}}},
		{Total: &hpa.Sample{Milli: 7000}},
		{Total: &hpa.Sample{Milli: 8000}},
		{Total: &hpa.Sample{Milli: 90_000, At: fixture.Now()}},
	}
}

func onExternal(metric string) string {
	return fmt.Sprintf("metrics: [{type: External, external: {metric: {name: %q}}}]", metric)
}

// stateOf gives each autoscaler a Deployment with two pods.
func stateOf(autoscalers ...*hpa.Autoscaler) *cluster.State {
	state := fixture.State(fixture.Times(len(autoscalers), func(i int) fixture.Part {
		return fixture.Deployment(autoscalers[i].Name, 2, fixture.Template("1", "1Gi")).PodsOn("node", "node")
	}))
	state.Autoscalers = autoscalers
	return state
}

func newPoller(t *testing.T, patience time.Duration) (*apitest.Server, *metrics.Poller) {
	server, client := apitest.New(t)
	poller := metrics.NewPoller(client, hpa.DefaultConfig(), patience)
	t.Cleanup(poller.Close)
	return server, poller
}

// fill gives how long Fill took, on the virtual clock.
func fill(t *testing.T, poller *metrics.Poller, state *cluster.State) time.Duration {
	start := time.Now()
	poller.Fill(t.Context(), state)
	return time.Since(start)
}

func first(state *cluster.State, name string) hpa.Reading {
	if readings := state.Readings["WorkloadAutoscaler/default/"+name]; len(readings) > 0 {
		return readings[0]
	}
	return hpa.Reading{}
}

func TestReadsEveryTypeOfMetric(t *testing.T) {
	for _, version := range []string{"v1beta1", "v1beta2"} {
		server, poller := newPoller(t, time.Minute)
		server.Serve("metrics.k8s.io", "v1beta1")
		server.Serve("custom.metrics.k8s.io", version)
		server.Serve("external.metrics.k8s.io", "v1beta1")
		server.Serve("example.com", "v2", "Route")
		custom := "/apis/custom.metrics.k8s.io/" + version + "/namespaces/default/"
		server.Answer(usageAPI, `{"items": `+usageItems+`}`)
		server.Answer(custom+"pods/*/busy", `{"items": [{"describedObject": {"name": "web-v1-1"}, "value": "500m"}]}`)
		server.Answer(custom+"routes.example.com/shop/hits", `{"items": [{"value": "7"}]}`)
		server.Answer(custom+"metrics/hits", `{"items": [{"value": 8}]}`)
		server.Answer(externalAPI+"queue", `{"items": [{"value": "60", "timestamp": "2026-03-02T12:01:00Z"}, {"value": "30", "timestamp": "2026-03-02T12:00:00Z"}]}`)

		state := stateOf(apitest.Autoscaler(t, "web", everyType))
		fill(t, poller, state)
		if diff := cmp.Diff(everyReading(), state.Readings["WorkloadAutoscaler/default/web"]); diff != "" {
			t.Errorf("%s: %s", version, diff)
		}
		got := server.Requests("labelSelector")
		slices.Sort(got)
		want := []string{
			"GET " + custom + "pods/*/busy?labelSelector=app%3Dweb",
			"GET " + externalAPI + "queue?labelSelector=topic%3Dorders",
			"GET " + usageAPI + "?labelSelector=app%3Dweb",
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %s", version, diff)
		}
	}
}

func TestBadAnswersBecomeErrors(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, poller := newPoller(t, time.Minute)
		server.Serve("external.metrics.k8s.io", "v1beta1")
		server.Answer(externalAPI+"empty", `{"items": []}`)
		server.Answer(externalAPI+"garbled", `{"items": [{"value": "many"}]}`)
		server.Hang(externalAPI + "hung")
		server.Handle(externalAPI+"refused", func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusInternalServerError)
			_, _ = fmt.Fprint(w, `{"kind": "Status", "apiVersion": "v1", "status": "Failure", "message": "broker is down"}`)
		})
		for metric, want := range map[string]string{
			"empty": "no values", "garbled": "malformed", "hung": "no answer within 10s", "refused": "broker is down",
			"unknown": "could not find", "../../other/queue": "cannot be used as a name",
		} {
			a := apitest.Autoscaler(t, "web", onExternal(metric))
			state := stateOf(a)
			fill(t, poller, stateOf())
			fill(t, poller, state)
			if got := first(state, "web").Error; !strings.Contains(got, want) {
				t.Errorf("%s: error is %q, want %q in it", metric, got, want)
			}
		}
	})
}

func TestPicksUpAnAPIThatAppearsLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, poller := newPoller(t, time.Second)
		state := stateOf(apitest.Autoscaler(t, "web", onExternal("queue")))
		fill(t, poller, state)
		if got := first(state, "web").Error; got != "the cluster does not serve external.metrics.k8s.io" {
			t.Errorf("error is %q", got)
		}
		server.Serve("external.metrics.k8s.io", "v1beta1")
		server.Answer(externalAPI+"queue", `{"items": [{"value": "1"}]}`)
		time.Sleep(hpa.DefaultConfig().SyncPeriod)
		if fill(t, poller, state); first(state, "web").Total == nil {
			t.Errorf("reading is %+v", first(state, "web"))
		}
	})
}

func TestListsANamespaceOnceWhereThatIsCheaper(t *testing.T) {
	for strangers, want := range map[int]int{0: 1, 1000: 5} {
		server, poller := newPoller(t, time.Minute)
		server.Serve("metrics.k8s.io", "v1beta1")
		server.Answer(usageAPI, `{"items": `+usageItems+`}`)
		var autoscalers []*hpa.Autoscaler
		for _, name := range []string{"a", "b", "c", "d", "web"} {
			autoscalers = append(autoscalers, apitest.Autoscaler(t, name))
		}
		state := stateOf(autoscalers...)
		fixture.Times(strangers, func(i int) fixture.Part { return fixture.Pod(fmt.Sprint("stranger-", i)) }).AddTo(state)
		fill(t, poller, state)
		if got := len(server.Requests(usageAPI)); got != want || len(first(state, "web").Pods) != 1 {
			t.Errorf("among %d other pods: %d lists, want %d; reading %+v", strangers, got, want, first(state, "web"))
		}
	}
}

func TestHungMetricsDelayNeitherOthersNorLaterPlans(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, poller := newPoller(t, time.Second)
		server.Serve("external.metrics.k8s.io", "v1beta1")
		server.Hang(externalAPI + "hung")
		server.Answer(externalAPI+"queue", `{"items": [{"value": "1"}]}`)
		var autoscalers []*hpa.Autoscaler
		for i := range 70 {
			autoscalers = append(autoscalers, apitest.Autoscaler(t, fmt.Sprint("stuck-", i), onExternal("hung")))
		}
		state := stateOf(append(autoscalers, apitest.Autoscaler(t, "web", onExternal("queue")))...)
		if took := fill(t, poller, state); took != time.Second || first(state, "web").Total == nil {
			t.Fatalf("the first fill took %s, and read %+v", took, first(state, "web"))
		}
		state = stateOf(autoscalers...)
		for range 4 {
			time.Sleep(6 * time.Second)
			if took := fill(t, poller, state); took != 0 {
				t.Errorf("a later fill took %s", took)
			}
		}
		if first(state, "stuck-0").Error == "" {
			t.Errorf("the hung metric reads %+v", first(state, "stuck-0"))
		}
	})
}

func TestAsksAgainEarlyOnlyIfTheReplicasOrTheSpecChanged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, poller := newPoller(t, time.Second)
		server.Serve("custom.metrics.k8s.io", "v1beta2")
		server.Answer("/apis/custom.metrics.k8s.io/v1beta2/namespaces/default/metrics/queue", `{"items": [{"value": "1"}]}`)
		state := stateOf(apitest.Autoscaler(t, "web",
			"{metrics: [{type: Object, object: {describedObject: {kind: Namespace, name: default}, metric: {name: queue}, target: {type: Value, value: 1}}}]}"))
		for i, step := range []struct {
			change func()
			asked  int
		}{
			{func() {}, 1},
			{func() { time.Sleep(time.Second) }, 1},
			{func() { *state.Deployments[0].Spec.Replicas++ }, 2},
			{func() { state.Autoscalers[0].Generation++ }, 3},
			{func() { time.Sleep(10 * time.Second) }, 4},
		} {
			step.change()
			fill(t, poller, state)
			if got := len(server.Requests("queue")); got != step.asked || first(state, "web").Total == nil {
				t.Errorf("step %d: asked %d times, want %d; reading %+v", i, got, step.asked, first(state, "web"))
			}
		}
	})
}

func TestReadsTheScaleOfOtherKinds(t *testing.T) {
	server, poller := newPoller(t, time.Minute)
	server.Serve("example.com", "v1", "Rollout")
	server.Answer("/apis/example.com/v1/namespaces/default/rollouts/web/scale", `{"spec": {"replicas": 3}, "status": {"replicas": 2, "selector": "app=web"}}`)
	state := stateOf(
		apitest.Autoscaler(t, "web", "scaleTargetRef: {apiVersion: example.com/v1alpha1, kind: Rollout}"),
		apitest.Autoscaler(t, "odd", "scaleTargetRef: {apiVersion: example.com/v1, kind: Fleet}"),
		apitest.Autoscaler(t, "plain"),
	)
	fill(t, poller, state)
	want := map[string]cluster.Scale{
		"WorkloadAutoscaler/default/web": {Replicas: 3, StatusReplicas: 2, Selector: "app=web"},
		"WorkloadAutoscaler/default/odd": {Error: "reading the scale of Fleet odd: the cluster has no kind Fleet.example.com"},
	}
	if diff := cmp.Diff(want, state.Scales); diff != "" {
		t.Error(diff)
	}
}

func TestAsksNothingForNativeAutoscalersWhenTheModeIsOff(t *testing.T) {
	server, client := apitest.New(t)
	poller := metrics.NewPoller(client, hpa.Config{Mode: hpa.ModeOff}, time.Minute)
	defer poller.Close()
	native := apitest.Autoscaler(t, "web", onExternal("queue"))
	native.Kind = hpa.NativeKind
	fill(t, poller, stateOf(native))
	if requests := server.Requests(""); len(requests) > 0 {
		t.Errorf("asked %v", requests)
	}
}
