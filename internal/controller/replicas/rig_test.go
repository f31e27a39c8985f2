package replicas_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/controller/replicas"
	"github.com/tandem/tandem/internal/source/metrics"
	"github.com/tandem/tandem/internal/testing/apitest"
	"github.com/tandem/tandem/internal/testing/fixture"
)

// rig is a Driver and a cluster in which each workload NAME scales on the external metric NAME, at 10 a pod.
type rig struct {
	*apitest.Server
	t        *testing.T
	api      *metrics.Client
	options  replicas.Options
	driver   *replicas.Driver
	registry *prometheus.Registry
	events   *record.FakeRecorder
	stop     func()

	mu          sync.Mutex
	autoscalers []*hpa.Autoscaler
	replicas    map[string]int32
	// skew is how far the wall clock has been set forward.
	skew time.Duration
	// frozen, if set, is what the cache goes on showing.
	frozen *cluster.State
	// onWrite may take over a write of replicas by giving a status code.
	onWrite func(name string, replicas int32) int
}

func inRig(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, options: replicas.Options{Config: hpa.DefaultConfig()}, replicas: map[string]int32{}}
		r.Server, r.api = apitest.New(t)
		r.Serve("apps", "v1", "Deployment")
		r.Serve("example.com", "v1", "Rollout")
		r.Serve("external.metrics.k8s.io", "v1beta1")
		test(r)
	})
}

func metricPath(name string) string {
	return "/apis/external.metrics.k8s.io/v1beta1/namespaces/default/" + name
}

func (r *rig) load(name string, value int) {
	r.Answer(metricPath(name), fmt.Sprintf(`{"items": [{"value": "%d"}]}`, value))
}

func (r *rig) add(name string, count int32, load int, fields ...string) *hpa.Autoscaler {
	metric := "metrics: [{type: External, external: {metric: {name: " + name + "}, target: {type: AverageValue, averageValue: 10}}}]"
	a := apitest.Autoscaler(r.t, name, append([]string{metric}, fields...)...)
	r.edit(func() { r.autoscalers, r.replicas[name] = append(r.autoscalers, a), count })
	r.load(name, load)
	for _, prefix := range []string{"/apis/apps/v1/namespaces/default/deployments/", "/apis/example.com/v1/namespaces/default/rollouts/"} {
		r.Handle(prefix+name+"/scale", func(w http.ResponseWriter, req *http.Request) { r.edit(func() { r.serveScale(name, w, req) }) })
	}
	for _, prefix := range []string{"/apis/tandem.autoscaling/v1alpha1/namespaces/default/workloadautoscalers/", "/apis/autoscaling/v2/namespaces/default/horizontalpodautoscalers/"} {
		r.Handle(prefix+name+"/status", func(_ http.ResponseWriter, req *http.Request) { r.edit(func() { r.patchStatus(a, req) }) })
	}
	return a
}

func (r *rig) edit(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

func (r *rig) serveScale(name string, w http.ResponseWriter, req *http.Request) {
	var scale autoscalingv1.Scale
	if req.Method == http.MethodPut {
		r.check(json.NewDecoder(req.Body).Decode(&scale))
		if r.onWrite != nil {
			if code := r.onWrite(name, scale.Spec.Replicas); code != 0 {
				w.WriteHeader(code)
				return
			}
		}
		r.replicas[name] = scale.Spec.Replicas
	}
	scale.Spec.Replicas = r.replicas[name]
	scale.Status = autoscalingv1.ScaleStatus{Replicas: r.replicas[name], Selector: "app=" + name}
	r.check(json.NewEncoder(w).Encode(scale))
}

func (r *rig) patchStatus(a *hpa.Autoscaler, req *http.Request) {
	var patch []struct{ Value json.RawMessage }
	r.check(json.NewDecoder(req.Body).Decode(&patch))
	a.Status = hpa.Status{}
	r.check(json.Unmarshal(patch[len(patch)-1].Value, &a.Status))
}

func (r *rig) check(err error) {
	if err != nil {
		r.t.Error(err)
	}
}

func (r *rig) now() (now time.Time) {
	r.edit(func() { now = time.Now().Add(r.skew) })
	return now
}

func (r *rig) cached() *cluster.State {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.frozen != nil {
		return r.frozen
	}
	state := fixture.State()
	for name, count := range r.replicas {
		fixture.Deployment(name, count, fixture.Template("1", "1Gi")).PodsOn(slices.Repeat([]string{"node"}, int(count))...).AddTo(state)
	}
	for _, a := range r.autoscalers {
		state.Autoscalers = append(state.Autoscalers, a.DeepCopy())
	}
	return state
}

// start runs a new Driver, and returns after its first syncs.
func (r *rig) start(saved hpa.Histories) {
	var err error
	r.registry, r.events = prometheus.NewPedanticRegistry(), record.NewFakeRecorder(1000)
	r.driver, err = replicas.New(r.options, replicas.Dependencies{Cached: r.cached, API: r.api, Events: r.events, Registry: r.registry, Now: r.now})
	if err != nil {
		r.t.Fatal(err)
	}
	r.driver.Restore(saved)
	ctx, cancel := context.WithCancel(klog.NewContext(r.t.Context(), klog.Logger{}))
	var running sync.WaitGroup
	running.Go(func() { r.driver.Run(ctx) })
	r.stop = func() {
		cancel()
		running.Wait()
	}
	r.t.Cleanup(r.stop)
	synctest.Wait()
}

// after passes virtual time, and then expects a workload's replicas.
func (r *rig) after(d time.Duration, name string, want int32) {
	r.t.Helper()
	time.Sleep(d)
	synctest.Wait()
	var got int32
	if r.edit(func() { got = r.replicas[name] }); got != want {
		r.t.Fatalf("%s has %d replicas, want %d", name, got, want)
	}
}

func (r *rig) expectEvents(want ...string) {
	r.t.Helper()
	var got []string
	for len(r.events.Events) > 0 {
		got = append(got, strings.Fields(<-r.events.Events)[1])
	}
	if !slices.Equal(got, want) {
		r.t.Errorf("events are %v, want %v", got, want)
	}
}

func (r *rig) expectRequests(containing string, want int) {
	r.t.Helper()
	if got := r.Requests(containing); len(got) != want {
		r.t.Errorf("want %d requests with %q, got %q", want, containing, got)
	}
}

// expectGauge sums a metric's series.
func (r *rig) expectGauge(name string, want float64) {
	r.t.Helper()
	families, err := r.registry.Gather()
	r.check(err)
	var got float64
	for _, family := range families {
		for _, m := range family.GetMetric() {
			if family.GetName() == "tandem_autoscaler_"+name {
				got += m.GetGauge().GetValue() + m.GetCounter().GetValue()
			}
		}
	}
	if got != want {
		r.t.Errorf("%s is %v, want %v", name, got, want)
	}
}
