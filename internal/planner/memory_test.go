package planner

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"testing"
	"time"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/testing/fixture"
)

// keptMemory was written by the release that introduced its format, from
// stateOfKeptMemory. It is never regenerated.
const keptMemory = "testdata/memory-v1.json"

func stateOfKeptMemory() *cluster.State {
	return fixture.State(
		fixture.Group("a", "2", "16Gi").Target(1).Attach(25), fixture.Node("n", "2", "16Gi").In("a"), fixture.CSINode("n", 24),
		fixture.Group("idle", "1", "4Gi").Target(1).Taint("dedicated", "db"), fixture.Node("empty", "1", "4Gi").In("idle").Taint("dedicated", "db"),
		fixture.Group("spot", "1", "4Gi"), fixture.Deployment("worker", 2, fixture.Template("2", "1Gi")).PodsOn("n"), queueOf("worker", 4),
	)
}

func readKeptMemory(t testing.TB) []byte {
	t.Helper()
	indented, err := os.ReadFile(keptMemory)
	if err != nil {
		t.Fatal(err)
	}
	var data bytes.Buffer
	if err := json.Compact(&data, indented); err != nil {
		t.Fatal(err)
	}
	return data.Bytes()
}

func TestKeptMemoryOpensWhole(t *testing.T) {
	data := readKeptMemory(t)
	memory, err := DecodeMemory(data)
	if err != nil {
		t.Fatal(err)
	}
	var old, migrated map[string]json.RawMessage
	again, err := EncodeMemory(memory)
	if err = errors.Join(err, json.Unmarshal(data, &old), json.Unmarshal(again, &migrated)); err != nil {
		t.Fatal(err)
	}
	for _, part := range []string{"groups", "demand", "autoscalers", "shrink"} {
		if !bytes.Equal(old[part], migrated[part]) {
			t.Errorf("%s changed on its way through:\n%s\n%s", part, old[part], migrated[part])
		}
	}
	if open := memory.Operations.Open; len(open) != 1 || open[0].Group != "a" || len(open[0].Nodes) != 3 || open[0].Nodes[2].Classes["b386cf50d3907867"] != 1 {
		t.Errorf("the open order became %+v", open)
	}

	// The cloud does not show the order yet, so only the memory knows of it.
	state := stateOfKeptMemory()
	state.Now = state.Now.Add(5 * time.Second)
	p, _ := Decide(state, memory, DefaultConfig())
	wantGrowth(t, p, nil, 0)
	if p.NodeGroups[2].Backoff == nil {
		t.Error("the backoff was forgotten")
	}
	if len(p.ScaleDowns) != 1 || p.ScaleDowns[0].After.String() != "9m55s" {
		t.Errorf("the timer of the empty node did not go on: %+v", p.ScaleDowns)
	}
}

func TestUnreadableMemoryIsRefused(t *testing.T) {
	for _, text := range []string{"", "{", "[]", "{}", `{"version":0}`, `{"version":1,"grow":7}`} {
		if _, err := DecodeMemory([]byte(text)); err == nil || errors.Is(err, ErrNewerMemory) {
			t.Errorf("%q: got %v, want it called damaged", text, err)
		}
	}
	if _, err := DecodeMemory([]byte(`{"version":3,"grow":7}`)); !errors.Is(err, ErrNewerMemory) {
		t.Errorf("got %v, want it called newer", err)
	}
}

// FuzzDecodeMemory checks that any memory which decodes can be planned with and saved again.
func FuzzDecodeMemory(f *testing.F) {
	f.Add(readKeptMemory(f))
	f.Add([]byte(`{"version":1,"grow":{"layouts":{"a":[{"times":2000000000,"pods":{"x":-1}},{"node":"n","times":-4}]}}}`))
	f.Add([]byte(`{"version":2,"operations":{"open":[{"kind":"Order","group":"a","nodes":[{"name":"n"},{"name":"n"},{"classes":{"x.y":-1}}]},{"kind":"Order","group":"a"}]}}`))
	state := stateOfKeptMemory()
	f.Fuzz(func(t *testing.T, data []byte) {
		memory, err := DecodeMemory(data)
		if err != nil {
			return
		}
		p, memory := Decide(state, memory, DefaultConfig())
		for _, up := range p.ScaleUps {
			if up.Add <= 0 || up.From+up.Add > 100 {
				t.Errorf("an order leaves the group's bounds: %+v", up)
			}
		}
		if _, err := EncodeMemory(memory); err != nil {
			t.Error(err)
		}
	})
}
