package memory

import (
	"testing"
	"time"

	"github.com/tandem/tandem/internal/planner"
	"github.com/tandem/tandem/internal/testing/fixture"
	"github.com/tandem/tandem/internal/testing/worldtest"
)

func TestAnIdleAutoscalerWritesNothingAndIsStillStabilisedAfterARestart(t *testing.T) {
	w, config := worldtest.New(), planner.DefaultConfig()
	configMaps := w.NewProcess("tandem").Client().CoreV1().ConfigMaps("kube-system")
	store := NewStore(configMaps, "memory")
	decide := func(elapsed time.Duration, queue int64, memory planner.Memory) (int32, planner.Memory) {
		state := fixture.State(fixture.Node("n", "64", "256Gi"), fixture.Deployment("web", 3, fixture.Template("1", "1Gi")).PodsOn("n", "n", "n"),
			fixture.HPA("Deployment", "web", 1, 10).Driven().Queue(10, queue))
		state.Now = state.Now.Add(elapsed)
		p, memory := planner.Decide(state, memory, config)
		mustSave(t, store, memory)
		return p.Workloads[0].DesiredReplicas, memory
	}
	_, memory := decide(0, 30, planner.Memory{})
	writes := len(w.Writes)
	for minute := range 30 {
		_, memory = decide(time.Duration(minute+1)*time.Minute, 30, memory)
	}
	if len(w.Writes) != writes {
		t.Errorf("idle loops wrote %d times", len(w.Writes)-writes)
	}

	loaded, err := NewStore(configMaps, "memory").Load(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	loaded = planner.Record(loaded, planner.Inherited{At: fixture.Now().Add(31 * time.Minute)}, config)
	if desired, _ := decide(31*time.Minute, 10, loaded); desired != 3 || len(w.Writes) == writes {
		t.Errorf("after the load fell: %d replicas, and %d more writes", desired, len(w.Writes)-writes)
	}
}
