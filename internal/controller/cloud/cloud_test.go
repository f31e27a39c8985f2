package cloud

import (
	"context"
	"errors"
	"fmt"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"
	grpcstatus "google.golang.org/grpc/status"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner"
	"github.com/tandem/tandem/internal/planner/operation"
	"github.com/tandem/tandem/internal/testing/worldtest"
)

const timeout = 10 * time.Second

func twoGroups(verb worldtest.Verb, fate worldtest.Fate) (*worldtest.World, *worldtest.Process, *Cloud) {
	w := worldtest.New()
	w.AddGroup("a", 2)
	w.AddGroup("b", 0)
	w.Meddle = func(call worldtest.Call) worldtest.Fate {
		if call.Verb == verb {
			return fate
		}
		return worldtest.Fate{}
	}
	p := w.NewProcess("tandem")
	return w, p, New(p.Provider(), timeout)
}

func orderOf(group string, from, add int) operation.Operation {
	return operation.Operation{ID: operation.ID(group), Kind: operation.Order, Group: group, Resize: operation.Resize{From: from, Add: add}}
}

func TestAnOrderFailsOnlyWhenItCanNoLongerTakeEffect(t *testing.T) {
	refused := errors.New("internal error")
	for name, c := range map[string]struct {
		fate worldtest.Fate
		// unshown is the size of an earlier order that the cloud does not show.
		unshown int
		known   time.Duration
		failed  bool
	}{
		"taken":                {},
		"out of stock":         {fate: worldtest.Fate{Lost: true, Err: worldtest.StockOut()}, failed: true},
		"refused":              {fate: worldtest.Fate{Lost: true, Err: refused}, known: time.Second, failed: true},
		"done, yet refused":    {fate: worldtest.Fate{Err: refused}, known: time.Second},
		"hung, and lands late": {fate: worldtest.Fate{Delay: 39500 * time.Millisecond}, known: 40 * time.Second},
		"hung, and lost":       {fate: worldtest.Fate{Lost: true, Silent: true}, known: timeout + LateEffectTime, failed: true},

		"taken, after an unshown order":             {unshown: 1},
		"out of stock, after an unshown order":      {unshown: 1, fate: worldtest.Fate{Lost: true, Err: worldtest.StockOut()}, known: LateEffectTime, failed: true},
		"done, yet refused, after an unshown order": {unshown: 1, fate: worldtest.Fate{Err: refused}, known: LateEffectTime, failed: true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				_, p, cloud := twoGroups(worldtest.IncreaseSize, c.fate)
				before, _ := p.State(t.Context())
				began, order := time.Now(), orderOf("a", 2+c.unshown, 3)
				memory := planner.Memory{Operations: operation.Set{}.Put(order)}
				receipt := cloud.Place(t.Context(), []operation.Operation{order}, before.NodeGroups)[0]
				known, failed := !receipt.Unconfirmed, receipt.Err != nil
				if !known {
					unconfirmed := planner.OrderUnconfirmed{Order: order.ID, Err: receipt.Err, Until: time.Now().Add(receipt.Wait)}
					memory = planner.Record(memory, unconfirmed, planner.DefaultConfig())
				}
				for !known && time.Since(began) < time.Hour {
					time.Sleep(time.Second)
					state, _ := p.State(t.Context())
					taken, lost := memory.ConfirmOrders(state.NodeGroups, time.Now())
					known, failed = len(taken)+len(lost) > 0, len(lost) > 0
				}
				if failed != c.failed || time.Since(began) != c.known {
					t.Errorf("got failed=%t after %s, want failed=%t after %s", failed, time.Since(began), c.failed, c.known)
				}
			})
		})
	}
}

func TestOrdersGoOutTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, _, cloud := twoGroups(worldtest.IncreaseSize, worldtest.Fate{Delay: 3 * time.Second})
		began := time.Now()
		receipts := cloud.Place(t.Context(), []operation.Operation{orderOf("a", 2, 1), orderOf("b", 0, 1)}, nil)
		if len(receipts) != 2 || time.Since(began) != 3*time.Second {
			t.Errorf("got %v after %s", receipts, time.Since(began))
		}
	})
}

func TestNothingIsSentOnceTheContextHasEnded(t *testing.T) {
	w, _, cloud := twoGroups(worldtest.IncreaseSize, worldtest.Fate{})
	ctx, cancel := context.WithCancel(t.Context())
	err := cloud.Delete(ctx, ctx, "a", w.Nodes[:1], func() error { cancel(); return nil })
	if err == nil || len(w.Writes) > 0 {
		t.Errorf("got error %v and writes %v", err, w.Writes)
	}
}

func TestAProviderThatPanicsOrIgnoresItsDeadlineOnlyFailsTheCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := New(nil, timeout)
		if err := cloud.change(t.Context(), func(context.Context) error { panic("bug") }); err == nil {
			t.Error("a panic passed for success")
		}
		if err := cloud.change(t.Context(), func(context.Context) error { <-t.Context().Done(); return nil }); !errors.Is(err, ErrUnconfirmed) {
			t.Errorf("got %v, want ErrUnconfirmed", err)
		}
	})
}

func TestOnlyACallWithNoAnswerIsUnconfirmed(t *testing.T) {
	for err, want := range map[error]bool{
		context.DeadlineExceeded:                    true,
		cloudprovider.ErrOutcomeUnknown:             true,
		io.ErrUnexpectedEOF:                         true,
		grpcstatus.Error(codes.Unavailable, ""):     true,
		grpcstatus.Error(codes.InvalidArgument, ""): false,
		worldtest.StockOut():                        false,
	} {
		if got := unanswered(fmt.Errorf("resizing: %w", err)); got != want {
			t.Errorf("%v: got %t, want %t", err, got, want)
		}
	}
}

func TestConcurrentDeletionsStopAtTheMinimum(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, _, cloud := twoGroups(worldtest.DeleteMachines, worldtest.Fate{Delay: 30 * time.Second})
		w.Group("a").Min = 1
		for i := range w.Nodes {
			go func() { _ = cloud.Delete(t.Context(), t.Context(), "a", w.Nodes[i:i+1], func() error { return nil }) }()
		}
		time.Sleep(time.Hour)
		synctest.Wait()
		if got := w.Group("a").Target(); got != 1 {
			t.Errorf("the target is %d, want 1", got)
		}
	})
}

func TestADeletionStopsWaitingForItsTurnWhenItIsAbandoned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, _, cloud := twoGroups(worldtest.DeleteMachines, worldtest.Fate{})
		cloud.turn("a") <- struct{}{}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := cloud.Delete(ctx, t.Context(), "a", w.Nodes[:1], func() error { return nil }); err == nil || errors.Is(err, ErrUnconfirmed) {
			t.Errorf("got %v, want a certain failure", err)
		}
	})
}

func TestRepairsRespectTheMinimumUnlessForced(t *testing.T) {
	for force, want := range map[bool]int{false: 3, true: 2} {
		w, _, cloud := twoGroups(worldtest.DeleteMachines, worldtest.Fate{})
		a := w.Group("a")
		a.Min = 3
		err := cloud.Repair(t.Context(), plan.Repair{NodeGroup: "a", Action: plan.RepairDeleteFailed, Instances: []string{a.Launch().ID()}, Count: 1, Force: force})
		if a.Target() != want || (err == nil) != force {
			t.Errorf("with force %t: got target %d and error %v", force, a.Target(), err)
		}
	}
}
