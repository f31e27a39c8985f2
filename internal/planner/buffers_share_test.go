package planner_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/testing/fixture"
)

func TestPredictionsShareABuffersRoom(t *testing.T) {
	// Eight more pods of one core are scheduled.
	scheduled := queueOf(4).With(func(a *hpa.Autoscaler) {
		a.Annotations = map[string]string{demand.ScheduleAnnotation: `[{"cron": "0 12 * * *", "duration": "1h", "replicas": 12}]`}
	})
	like := func(replicas int32, pod fixture.PodBuilder) fixture.Part {
		return fixture.Buffer("spare", replicas, pod)
	}
	onePerHost := fixture.Deployment("web", 4, fixture.Template("1", "1Gi").Avoid(corev1.LabelHostname, "web")).PodsOn("a-1", "a-1", "a-1", "a-1")
	for name, c := range map[string]struct {
		buffer fixture.Part
		shared int
		repels bool
	}{
		"its own buffer":                  {buffer: fixture.BufferOf("Deployment", "web", 75), shared: 3},
		"one larger than the rise":        {buffer: fixture.BufferOf("Deployment", "web", 500), shared: 8},
		"larger pods in the same pool":    {buffer: like(2, fixture.Template("2500m", "8Gi")), shared: 4},
		"smaller pods":                    {buffer: like(8, fixture.Template("500m", "8Gi"))},
		"another pool":                    {buffer: like(2, fixture.Template("2", "8Gi").Tolerate("gpu"))},
		"pods that need more than room":   {buffer: like(2, fixture.Template("2", "8Gi")), repels: true},
		"such pods, and their own buffer": {buffer: fixture.BufferOf("Deployment", "web", 75), repels: true, shared: 3},
	} {
		state := fullNode(scheduled, c.buffer)
		if c.repels {
			state.Deployments = fixture.State(onePerHost).Deployments
		}
		p, _ := planner.Decide(state, planner.Memory{}, buffering(newLoops(t)).config)
		if b := p.Buffers[0]; b.Shared != c.shared || p.Predictions[0].Pods != 8-c.shared || len(p.Placements) != b.Replicas+8-c.shared {
			t.Errorf("%s: got %+v and %+v, with %d placements", name, b, p.Predictions, len(p.Placements))
		}
	}

	p, _ := planner.Decide(fullNode(queueOf(8), fixture.BufferOf("Deployment", "web", 100)), planner.Memory{}, buffering(newLoops(t)).config)
	origins := map[plan.Origin]int{}
	for _, placed := range p.Placements {
		origins[placed.Origin]++
	}
	expect(t, "a forecast and a buffer", origins, map[plan.Origin]int{plan.OriginForecast: 4, plan.OriginBuffer: 4})
}
