package controller

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tandem/tandem/internal/planner"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/testing/fixture"
)

func TestEachBufferFlagWritesItsOwnPartOfTheStatus(t *testing.T) {
	both, pod := demand.BufferConfig{Controller: true, Injection: true}, fixture.Template("3", "1Gi")
	const ready, unlimited = "ReadyForProvisioning=True AttributesSetSuccessfully", "LimitedByQuotas=False ResourceQuotasAllocated"
	for name, c := range map[string]struct {
		config demand.BufferConfig
		buffer fixture.BufferBuilder
		want   []string
	}{
		"both":           {both, fixture.Buffer("b", 3, pod), []string{"3 like b", ready, unlimited, "Provisioning=True FakePodsInjected"}},
		"the controller": {demand.BufferConfig{Controller: true}, fixture.Buffer("b", 3, pod), []string{"3 like b", ready, unlimited}},
		"the injection":  {demand.BufferConfig{Injection: true}, fixture.Buffer("b", 3, pod), []string{"Provisioning=True FakePodsInjected"}},
		"an empty one":   {both, fixture.Buffer("b", 0, pod), []string{"0 like b", ready, unlimited, "Provisioning=False BufferIsEmpty"}},
		"an invalid one": {both, fixture.BufferOf("Deployment", "absent", 10), []string{"ReadyForProvisioning=False error", unlimited, "Provisioning=False NotReadyForProvisioning"}},
	} {
		state, config := fixture.State(fixture.Group("g", "4", "16Gi").Size(0, 2), fixture.Node("n", "4", "16Gi").In("g"), c.buffer), planner.DefaultConfig()
		config.Demand.Buffers = c.config
		p, _ := planner.Decide(state, planner.Memory{}, config)
		status := bufferStatus(c.buffer.CapacityBuffer, p.Buffers[0], state, c.config)
		var got []string
		if status.Replicas != nil {
			got = append(got, fmt.Sprint(*status.Replicas, " like ", status.PodTemplateRef.Name))
		}
		for _, condition := range status.Conditions {
			got = append(got, fmt.Sprintf("%s=%s %s", condition.Type, condition.Status, condition.Reason))
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
		// A call would panic, since there is no client.
		c.buffer.Status, state.Now = status, state.Now.AddDate(0, 0, 1)
		if err := writeBufferStatuses(t.Context(), nil, hint{state, p}, c.config); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}
