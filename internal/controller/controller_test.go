package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr/funcr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/controller/leader"
	"github.com/tandem/tandem/internal/testing/worldtest"
)

// stage is a world with an empty group "a" and a workload at zero, and default options.
type stage struct {
	*worldtest.World
	t        *testing.T
	web      *worldtest.Workload
	options  Options
	replicas Replicas
	started  int

	logMu sync.Mutex
	log   strings.Builder
}

type running struct {
	*worldtest.Process
	cancel context.CancelFunc
	result chan error
}

func onStage(t *testing.T, body func(*stage)) {
	synctest.Test(t, func(t *testing.T) {
		s := &stage{World: worldtest.New(), t: t, options: DefaultOptions()}
		s.options.Routes.Address = ""
		s.AddGroup("a", 0)
		s.web = s.AddWorkload("web", 0)
		go s.Run(t.Context())
		body(s)
		if t.Failed() {
			t.Log(s.logged())
		}
	})
}

// start runs a replica for a second.
func (s *stage) start() *running {
	s.started++
	logger := funcr.New(func(_, line string) {
		s.logMu.Lock()
		defer s.logMu.Unlock()
		fmt.Fprintln(&s.log, time.Now().Format(time.TimeOnly), line)
	}, funcr.Options{})
	ctx, cancel := context.WithCancel(klog.NewContext(s.t.Context(), logger))
	r := &running{cancel: cancel, result: make(chan error, 1)}
	s.Do(func() { r.Process = s.NewProcess(fmt.Sprint("tandem-", s.started)) })
	s.options.Leader.Identity = r.Name
	c, err := New(s.options, Dependencies{Client: r.Client(), Source: r.Process, Provider: r.Provider(), Replicas: s.replicas})
	if err != nil {
		s.t.Fatal(err)
	}
	go func() {
		defer close(r.result)
		r.result <- c.Run(ctx)
	}()
	s.t.Cleanup(func() { <-r.result })
	time.Sleep(time.Second)
	return r
}

func (r *running) stop() error {
	r.cancel()
	return <-r.result
}

func (s *stage) kill(r *running) {
	s.Do(func() { r.Dead = true })
	_ = r.stop()
}

func (s *stage) logged() string {
	s.logMu.Lock()
	defer s.logMu.Unlock()
	return s.log.String()
}

func (s *stage) scale(replicas int32) { s.Do(func() { s.Scale(s.web, replicas) }) }

func (s *stage) meddle(verb worldtest.Verb, fate worldtest.Fate) {
	s.Do(func() {
		s.Meddle = func(call worldtest.Call) worldtest.Fate {
			if call.Verb == verb {
				return fate
			}
			return worldtest.Fate{}
		}
	})
}

func (s *stage) sent(verbs ...worldtest.Verb) (calls []worldtest.Call) {
	s.Do(func() { calls = s.Sent(verbs...) })
	return calls
}

// wantResizes compares the cloud's writes, each as "GROUP+N".
func (s *stage) wantResizes(want ...string) {
	s.t.Helper()
	var got []string
	for _, call := range s.sent(worldtest.IncreaseSize, worldtest.DecreaseTarget, worldtest.DeleteMachines) {
		got = append(got, fmt.Sprintf("%s%+d", call.Name, call.Count))
	}
	if !slices.Equal(got, want) {
		s.t.Errorf("resized %v, want %v", got, want)
	}
}

func (s *stage) wantEvents(reasons ...string) {
	s.t.Helper()
	s.Do(func() {
		for _, reason := range reasons {
			if !slices.ContainsFunc(s.Events, func(e *corev1.Event) bool { return e.Reason == reason }) {
				s.t.Errorf("no %s event", reason)
			}
		}
	})
}

func TestGrowsAndShrinksToZeroOnClusterAutoscalersTimers(t *testing.T) {
	onStage(t, func(s *stage) {
		r := s.start()
		s.scale(10)
		time.Sleep(2 * time.Minute)
		s.scale(0)
		time.Sleep(9 * time.Minute)
		s.wantResizes("a+3")
		s.Do(func() {
			if taints := s.Node("a-1").Spec.Taints; len(taints) != 1 || taints[0].Effect != corev1.TaintEffectPreferNoSchedule {
				t.Errorf("an unneeded node has taints %v", taints)
			}
			if status := s.ConfigMap("cluster-autoscaler-status").Data["status"]; !strings.Contains(status, "candidates: 3") {
				t.Errorf("the status is %s", status)
			}
		})
		time.Sleep(2 * time.Minute)
		s.wantResizes("a+3", "a-1", "a-1", "a-1")
		s.wantEvents("TriggeredScaleUp", "ScaledUpGroup", "ScaleDown", "ScaleDownEmpty")

		err := r.stop()
		s.Do(func() {
			if err != nil || s.Holder() != "" || s.ConfigMap("cluster-autoscaler-status") != nil {
				t.Errorf("after stopping: error %v, holder %q, ConfigMaps %v", err, s.Holder(), s.ConfigMaps)
			}
		})
	})
}

func TestOneBurstIsOneOrderSoonAfterItsLastPod(t *testing.T) {
	onStage(t, func(s *stage) {
		s.options.ScanInterval = time.Hour
		s.start()
		for i := range int32(12) {
			time.Sleep(500 * time.Millisecond)
			s.Do(func() { s.Scale(s.web, i+1); s.AddPod(s.web, ""); s.Wake() })
		}
		time.Sleep(s.options.BatchPause + time.Millisecond)
		s.wantResizes("a+3")
	})
}

func TestAnOrderWaitsToBeSavedButOnlyForAMinute(t *testing.T) {
	onStage(t, func(s *stage) {
		s.options.Leader.Enabled = false
		s.Do(func() {
			s.Meddle = func(call worldtest.Call) worldtest.Fate {
				return worldtest.Fate{Silent: call.Verb.IsWrite() && !call.Verb.IsCloud()}
			}
		})
		s.scale(4)
		s.start()
		time.Sleep(55 * time.Second)
		s.wantResizes()
		time.Sleep(20 * time.Second)
		s.wantResizes("a+1")
	})
}

func TestAClockThatJumpsForwardEndsNoWaitEarly(t *testing.T) {
	onStage(t, func(s *stage) {
		s.scale(4)
		leader := s.start()
		s.Do(func() { leader.Skew = 30 * time.Minute })
		time.Sleep(15 * time.Minute)
		s.scale(0)
		time.Sleep(time.Minute)
		s.Do(func() { leader.Skew = time.Hour })
		time.Sleep(8 * time.Minute)
		s.wantResizes("a+1")
		time.Sleep(2 * time.Minute)
		s.wantResizes("a+1", "a-1")
	})
}

func TestFailingGroupsAreLeftWithinSeconds(t *testing.T) {
	onStage(t, func(s *stage) {
		s.Do(func() {
			s.Group("a").Stock = worldtest.RefusesOrders
			b, c := s.AddGroup("b", 0), s.AddGroup("c", 0)
			b.Price, b.Stock, c.Price = 2, worldtest.FailsLaunches, 3
		})
		s.scale(8)
		s.start()
		time.Sleep(5 * time.Second)
		s.wantResizes("a+2", "b+2", "c+2", "b-2")
		time.Sleep(20 * time.Minute)
		s.wantResizes("a+2", "b+2", "c+2", "b-2")
		s.wantEvents("FailedToScaleUpGroup", "ScaleUpFailed")
	})
}

func TestARefusedOrderStartsNoCooldown(t *testing.T) {
	onStage(t, func(s *stage) {
		s.options.Planner.Shrink.UnneededTime = time.Minute
		s.start()
		s.scale(4)
		time.Sleep(20 * time.Minute)
		s.Do(func() { s.Group("a").Stock = worldtest.RefusesOrders })
		s.scale(8)
		time.Sleep(10 * time.Second)
		s.scale(0)
		time.Sleep(4 * time.Minute)
		s.wantResizes("a+1", "a+1", "a-1")
	})
}

func TestAnOrderInDoubtIsNeverBoughtTwice(t *testing.T) {
	for name, c := range map[string]struct {
		fate worldtest.Fate
		kill bool
		want []string
	}{
		"done, yet refused":            {fate: worldtest.Fate{Err: errors.New("internal error")}, want: []string{"a+2"}},
		"lands after the deadline":     {fate: worldtest.Fate{Delay: 80 * time.Second}, want: []string{"a+2"}},
		"lands after the sender died":  {fate: worldtest.Fate{Delay: 80 * time.Second}, kill: true, want: []string{"a+2"}},
		"lost, so another group grows": {fate: worldtest.Fate{Lost: true, Silent: true}, want: []string{"a+2", "b+2"}},
	} {
		t.Run(name, func(t *testing.T) {
			onStage(t, func(s *stage) {
				s.Do(func() { s.AddGroup("b", 0).Price = 2 })
				s.meddle(worldtest.IncreaseSize, c.fate)
				s.scale(8)
				r := s.start()
				s.meddle(worldtest.IncreaseSize, worldtest.Fate{})
				if c.kill {
					s.kill(r)
					s.start()
				}
				time.Sleep(5 * time.Minute)
				s.wantResizes(c.want...)
			})
		})
	}
}

func TestASuccessorWaitsAWhileForNewsOfAGroupWithOpenOrders(t *testing.T) {
	onStage(t, func(s *stage) {
		s.Do(func() { b := s.AddGroup("b", 0); b.Price, b.BootTime = 0.5, time.Hour })
		s.scale(8)
		s.kill(s.start())
		s.meddle(worldtest.ListGroups, worldtest.Fate{Omit: 1})
		s.start()
		time.Sleep(hiddenOrderWait)
		s.wantResizes("b+2")
		time.Sleep(time.Minute)
		s.wantResizes("b+2", "a+2")
	})
}

func TestASuccessorKeepsTheTimers(t *testing.T) {
	onStage(t, func(s *stage) {
		s.Do(func() { s.AddGroup("b", 1) })
		r := s.start()
		time.Sleep(8 * time.Minute)
		s.kill(r)
		s.start()
		time.Sleep(3 * time.Minute)
		s.wantResizes("b-1")
	})
}

func TestAnUnregisteredMachineIsDeletedOnlyIfTheAPIServerAgrees(t *testing.T) {
	onStage(t, func(s *stage) {
		s.Do(func() { s.Group("a").Max = 1; s.Group("a").Stock = worldtest.NeverRegisters })
		s.scale(1)
		s.start()
		time.Sleep(16 * time.Minute)
		s.wantResizes("a+1", "a-1")
		s.wantEvents("ScaleUpTimedOut", "DeleteUnregistered", "NotTriggerScaleUp")
	})
	onStage(t, func(s *stage) {
		s.Do(func() { s.Group("a").Max = 1 })
		s.scale(1)
		r := s.start()
		s.Do(func() { r.Freeze(time.Hour) })
		time.Sleep(17 * time.Minute)
		s.wantResizes("a+1")
		s.wantEvents("DeleteUnregisteredFailed")
	})
}

func TestTheLoopOutlivesAPanicAndACloudOutage(t *testing.T) {
	onStage(t, func(s *stage) {
		r := s.start()
		s.Do(func() { r.Distort = func(*cluster.State) { panic("bug") } })
		s.scale(1)
		time.Sleep(time.Minute)
		s.meddle(worldtest.ListGroups, worldtest.Fate{Err: errors.New("throttled")})
		s.Do(func() { r.Distort = nil })
		time.Sleep(time.Minute)
		s.wantResizes()
		s.meddle(worldtest.ListGroups, worldtest.Fate{})
		time.Sleep(s.options.ScanInterval)
		s.wantResizes("a+1")
		if log := s.logged(); !strings.Contains(log, "panic: bug") || !strings.Contains(log, "throttled") {
			t.Error("the log does not name both")
		}
	})
}

func TestALeaderThatCannotReadTheCloudSavesNoMemory(t *testing.T) {
	onStage(t, func(s *stage) {
		wantSaved := func(when string, want bool) {
			s.Do(func() {
				if saved := slices.ContainsFunc(s.ConfigMaps, func(m *corev1.ConfigMap) bool { return m.Name == "tandem-memory" }); saved != want {
					t.Errorf("%s, there is a memory: %v", when, saved)
				}
			})
		}
		s.meddle(worldtest.ListGroups, worldtest.Fate{Err: errors.New("access denied")})
		r := s.start()
		time.Sleep(time.Minute)
		wantSaved("while the cloud refuses", false)
		if err := r.stop(); err != nil {
			t.Error(err)
		}
		wantSaved("after a shutdown", false)
		s.meddle(worldtest.ListGroups, worldtest.Fate{})
		s.start()
		time.Sleep(time.Minute)
		wantSaved("once it answers", true)
	})
}

func TestADeposedLeaderWritesNothingMore(t *testing.T) {
	onStage(t, func(s *stage) {
		s.options.Planner.Shrink.UnneededTime = 0
		s.Do(func() { s.AddGroup("b", 1) })
		r := s.start()
		s.Do(func() { s.HandLease("other") })
		before := len(s.sent(worldtest.UpdateNode, worldtest.UpdateConfigMap, worldtest.DeleteConfigMap, worldtest.DeleteMachines))
		if err := <-r.result; !errors.Is(err, leader.ErrLost) {
			t.Errorf("got %v", err)
		}
		time.Sleep(time.Minute)
		if writes := s.sent(worldtest.UpdateNode, worldtest.UpdateConfigMap, worldtest.DeleteConfigMap, worldtest.DeleteMachines); len(writes) > before {
			t.Errorf("it went on with %v", writes[before:])
		}
		s.Do(func() {
			if worldtest.IsOpen(s.Node("b-1")) {
				t.Error("no removal was under way")
			}
		})
	})
}

func TestShadowModeLogsEachIntentOnceAndWritesNothing(t *testing.T) {
	onStage(t, func(s *stage) {
		s.options.DryRun, s.options.Planner.Shrink.UnneededTime = true, time.Minute
		s.Do(func() { s.AddGroup("b", 1).Price = 2 })
		r := s.start()
		time.Sleep(3 * time.Minute)
		s.scale(12)
		time.Sleep(3 * time.Minute)
		if err := r.stop(); err != nil {
			t.Fatal(err)
		}
		for _, intent := range []string{`"Would remove a node" "nodeGroup"="b" "node"="b-1"`, `"Would order nodes" "nodeGroup"="a" "add"=2`} {
			if got := strings.Count(s.logged(), intent); got != 1 {
				t.Errorf("logged %d times: %s", got, intent)
			}
		}
		s.Do(func() {
			if len(s.Writes) > 0 {
				t.Errorf("wrote %v", s.Writes)
			}
		})
	})
}

// driver is a Replicas whose one history counts the runs that it has been through.
type driver struct {
	mu        sync.Mutex
	histories hpa.Histories
	running   int
}

func (d *driver) Restore(h hpa.Histories) { d.with(func() { d.histories = h }) }

func (d *driver) Histories() (h hpa.Histories) {
	d.with(func() { h = d.histories })
	return h
}

func (d *driver) Run(ctx context.Context) {
	d.with(func() {
		d.running++
		d.histories = hpa.Histories{"web": {Seen: hpa.Mark{Replicas: d.histories["web"].Seen.Replicas + 1}}} //nolint:staticcheck // The field carries a count through the saved memory.
	})
	<-ctx.Done()
	d.with(func() { d.running-- })
}

func (d *driver) with(f func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	f()
}

func TestReplicasAreDrivenOnlyByTheLeaderFromSavedHistories(t *testing.T) {
	onStage(t, func(s *stage) {
		first, second := &driver{}, &driver{}
		s.meddle(worldtest.ListGroups, worldtest.Fate{Err: errors.New("the cloud is down")})
		s.replicas = first
		leading := s.start()
		s.replicas = second
		s.start()
		time.Sleep(time.Minute)
		second.with(func() {
			if second.running > 0 {
				t.Error("the standby drives")
			}
		})
		s.kill(leading)
		time.Sleep(time.Minute)
		if got := second.Histories()["web"].Seen.Replicas; got != 2 || first.running > 0 { //nolint:staticcheck // The field carries a count through the saved memory.
			t.Errorf("the successor is at run %d, and the first has %d running", got, first.running)
		}
	})
}

func TestBadOptionsNameTheirFlags(t *testing.T) {
	o := DefaultOptions()
	o.ScanInterval, o.Leader.RenewDeadline = 0, time.Minute
	_, err := New(o, Dependencies{})
	if err == nil || !strings.Contains(err.Error(), "--scan-interval must") || !strings.Contains(err.Error(), "--leader-elect-lease-duration must") {
		t.Errorf("got %v", err)
	}
}
