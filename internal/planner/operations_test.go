package planner

import (
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/operation"
	"github.com/tandem/tandem/internal/testing/fixture"
)

func after(elapsed time.Duration, parts ...fixture.Part) *cluster.State {
	state := fixture.State(parts...)
	state.Now = state.Now.Add(elapsed)
	return state
}

// ordering decides and carries the orders out.
func ordering(state *cluster.State, memory Memory, config Config) (*plan.Plan, Memory) {
	p, memory := Decide(state, memory, config)
	return p, carryOut(state, p, memory, config)
}

func TestANodeBelongsToTheOrderThatBroughtItUntilItIsFilled(t *testing.T) {
	config, group := DefaultConfig(), fixture.Group("a", "4", "16Gi")
	config.Shrink.UnneededTime, config.Shrink.DelayAfterAdd = 0, 0
	_, memory := ordering(after(0, group, waiting(1, "web", "3", "1Gi")), Memory{}, config)

	// The pod is gone by the time its node comes.
	members := []fixture.Part{fixture.Node("ordered", "4", "16Gi").In("a").Age(-time.Minute), fixture.Group("a", "4", "16Gi").Target(1)}
	p, memory := Decide(after(time.Minute, members...), memory, config)
	order := memory.Operations.Owners()["ordered"]
	if order.ID != "order-1" || order.Phase != operation.Joining || order.Purpose != operation.ForPods || len(p.ScaleDowns) > 0 {
		t.Errorf("the node belongs to %+v, and the plan removes %+v", order, p.ScaleDowns)
	}
	p, memory = Decide(after(2*time.Minute, members...), memory, config)
	if len(memory.Operations.Open) > 0 || len(p.ScaleDowns) != 1 {
		t.Errorf("still open: %+v, and the plan removes %+v", memory.Operations.Open, p.ScaleDowns)
	}
}

func TestAYoungNodeThatNoOrderBroughtIsNoOrdersNode(t *testing.T) {
	config := DefaultConfig()
	parts := func(target int) []fixture.Part {
		return []fixture.Part{
			fixture.Group("a", "4", "16Gi").Target(target), waiting(1, "web", "3", "1Gi"),
			fixture.Node("young", "4", "16Gi").In("a").Age(10 * time.Second), fixture.Pod("full").Requests("4", "").On("young"),
		}
	}
	_, memory := ordering(after(0, parts(1)...), Memory{}, config)
	// The cloud never shows the order.
	_, memory = Decide(after(3*time.Minute, parts(1)...), memory, config)
	if owners := memory.Operations.Owners(); len(owners) > 0 {
		t.Errorf("got owners %+v", owners)
	}
}

func TestAPlannedOrderThatWasNeverSentIsPlannedAgain(t *testing.T) {
	state := fixture.State(fixture.Group("a", "4", "16Gi"), waiting(2, "web", "3", "1Gi", spreading(byHost)))
	_, memory := Decide(state, Memory{}, DefaultConfig())
	p, memory := Decide(state, memory, DefaultConfig())
	wantGrowth(t, p, additions{"a": 2}, 0)
	if open := memory.Operations.Open; len(open) != 1 || open[0].Phase != operation.Planned || len(open[0].Nodes) != 2 {
		t.Errorf("got %+v", open)
	}
}

func TestPodsWaitOnlyForTheirOwnOrders(t *testing.T) {
	config := DefaultConfig()
	groups := func(general, gpu int) fixture.Part {
		return fixture.Edit(func(state *cluster.State) {
			fixture.Group("a", "4", "16Gi").Zone("a").Target(general).AddTo(state)
			fixture.Group("gpu", "4", "16Gi").Zone("a").Taint("gpu", "").Target(gpu).AddTo(state)
			fixture.Pod("train").Requests("3", "1Gi").Select(fixture.GroupLabel, "gpu").Tolerate("gpu").AddTo(state)
		})
	}
	web := waiting(4, "web", "1", "1Gi", spreading(byZone))
	p, memory := ordering(after(0, groups(0, 0), web), Memory{}, config)
	wantGrowth(t, p, additions{"a": 1, "gpu": 1}, 0)

	// Their node lands, and another pod takes it, while the GPU node goes on booting.
	landed := []fixture.Part{groups(1, 1), web, fixture.Node("n", "4", "16Gi").In("a").Zone("a").Age(-time.Minute), fixture.Pod("other").Requests("4", "").On("n")}
	p, memory = Decide(after(time.Minute, landed...), memory, config)
	wantGrowth(t, p, nil, 4)
	wantRefusal(t, p, "", plan.CheckSettling, "still joining")
	p, _ = Decide(after(90*time.Second, landed...), memory, config)
	wantGrowth(t, p, additions{"a": 1}, 0)
}

func TestALayoutOutlastsARuleThatReadsThePodsLabels(t *testing.T) {
	// First fit needs more nodes for these than the order has.
	parts := func(target int) []fixture.Part {
		return []fixture.Part{
			fixture.Group("a", "10", "64Gi").Target(target), fixture.Node("unmanaged", "1", "1Gi"),
			waiting(3, "p5", "5", "1Gi"), waiting(3, "p4a", "4", "1Gi"), waiting(3, "p4b", "4", "1Gi"), waiting(3, "p3", "3", "1Gi"), waiting(6, "p2", "2", "1Gi"),
		}
	}
	config := DefaultConfig()
	p, memory := ordering(after(0, parts(0)...), Memory{}, config)
	wantGrowth(t, p, additions{"a": 6}, 0)
	loner := fixture.Pod("loner").Label("app", "loner").Avoid(byHost, "loner")
	for i, extra := range [][]fixture.Part{{loner}, {loner}, nil} {
		p, memory = Decide(after(time.Duration(i+1)*10*time.Second, append(parts(6), extra...)...), memory, config)
		wantGrowth(t, p, nil, 0)
	}
}

// fill gives every time and mark below a value the same moment, and every list and map one entry.
func fill(v reflect.Value, at time.Time) {
	switch v.Interface().(type) {
	case time.Time:
		v.Set(reflect.ValueOf(at))
		return
	case hpa.Mark: //nolint:staticcheck // It is the saved form that this test is about.
		v.Set(reflect.ValueOf(hpa.Mark{Replicas: 1, UnixMilli: at.UnixMilli()})) //nolint:staticcheck // As above.
		return
	}
	switch v.Kind() {
	case reflect.Struct:
		for field, value := range v.Fields() {
			// Daemons have no times. The other two are compared with the API server's clock, which has not jumped.
			if field.IsExported() && !slices.Contains([]string{"Daemons", "Picture", "RevisedAt"}, field.Name) && field.Type.String() != "[]v1.Taint" {
				fill(value, at)
			}
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), at)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), at)
	case reflect.Map:
		entry := reflect.New(v.Type().Elem()).Elem()
		fill(entry, at)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.Zero(v.Type().Key()), entry)
	default:
	}
}

func TestAClockJumpMovesEveryTimeInMemory(t *testing.T) {
	encoded := func(m Memory) string {
		data, err := EncodeMemory(m)
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}
	for _, by := range []time.Duration{time.Hour, -time.Hour} {
		t.Run(fmt.Sprint(by), func(t *testing.T) {
			var memory, want Memory
			fill(reflect.ValueOf(&memory).Elem(), fixture.Now())
			fill(reflect.ValueOf(&want).Elem(), fixture.Now().Add(by))
			before := encoded(memory)
			if got := encoded(Record(memory, ClockJumped{By: by}, DefaultConfig())); got != encoded(want) {
				t.Errorf("a time stayed behind:\n got %s\nwant %s", got, encoded(want))
			}
			if encoded(memory) != before {
				t.Error("the memory that was given has changed")
			}
		})
	}
}
