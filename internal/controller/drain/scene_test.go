package drain

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/controller/cloud"
	"github.com/tandem/tandem/internal/controller/telemetry"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner"
	"github.com/tandem/tandem/internal/testing/worldtest"
)

// scene is a group of four nodes. Node a-1 has the two pods of web, and a DaemonSet runs on all.
type scene struct {
	*worldtest.World
	*Drainer
	t       *testing.T
	ctx     context.Context
	process *worldtest.Process
	web     *worldtest.Workload
	pods    []string
	began   time.Time
}

func inScene(t *testing.T, body func(*scene)) {
	synctest.Test(t, func(t *testing.T) {
		w := worldtest.New()
		s := &scene{World: w, t: t, ctx: klog.NewContext(t.Context(), logr.Discard()), process: w.NewProcess("tandem"), began: time.Now()}
		w.AddGroup("a", 4)
		w.AddDaemonSet()
		s.web = w.AddWorkload("web", 2)
		s.pods = []string{w.AddPod(s.web, "a-1").Name, w.AddPod(s.web, "a-1").Name}
		w.Step()
		s.restart()
		go w.Run(s.ctx)
		body(s)
	})
}

// restart replaces the Drainer with one that knows nothing.
func (s *scene) restart() {
	client := s.process.Client()
	s.Drainer = New(Setup{
		Config: DefaultConfig(), Planner: planner.DefaultConfig(), Client: client, Now: time.Now, Term: s.ctx,
		Cloud: cloud.New(s.process.Provider(), 10*time.Second), Events: &telemetry.Events{},
	})
}

func (s *scene) state() *cluster.State {
	state, err := s.process.State(s.ctx)
	if err != nil {
		s.t.Fatal(err)
	}
	return state
}

// due is a plan's entry for each of the nodes as they are now.
func (s *scene) due(nodes ...string) (downs []plan.ScaleDown) {
	s.Do(func() {
		for _, node := range nodes {
			downs = append(downs, plan.ScaleDown{Node: node, NodeGroup: "a", Moves: make([]plan.Move, len(s.Tenants(node)))})
		}
	})
	return downs
}

// remove runs one node's removal to its end.
func (s *scene) remove(node string) Result {
	s.Start(s.ctx, s.state(), s.due(node))
	s.Wait()
	return s.Collect()[0]
}

// at changes the world so long after the scene began.
func (s *scene) at(d time.Duration, change func()) { time.AfterFunc(d, func() { s.Do(change) }) }

func (s *scene) meddle(verb worldtest.Verb, fate worldtest.Fate) {
	s.Meddle = func(call worldtest.Call) worldtest.Fate {
		if call.Verb == verb {
			return fate
		}
		return worldtest.Fate{}
	}
}

// sentAt gives the times of the writes of a verb whose names start so.
func (s *scene) sentAt(verb worldtest.Verb, prefix string) (times []time.Duration) {
	s.Do(func() {
		for _, call := range s.Sent(verb) {
			if strings.HasPrefix(call.Name, prefix) {
				times = append(times, call.Sent.Sub(s.began))
			}
		}
	})
	return times
}

func (s *scene) wantGivenBack(result Result, because string) {
	s.t.Helper()
	if result.Err == nil || !strings.Contains(result.Err.Error(), because) {
		s.t.Errorf("got error %v, want one about %q", result.Err, because)
	}
	s.wantOpen(result.Node, true)
	s.Do(func() {
		for key := range s.Node(result.Node).Annotations {
			if strings.HasPrefix(key, "tandem.") {
				s.t.Errorf("annotation %s is left", key)
			}
		}
		if s.Group("a").Machine("fixture://" + result.Node).Going() {
			s.t.Error("the machine was deleted")
		}
	})
}

func (s *scene) wantOpen(name string, want bool) {
	s.t.Helper()
	s.Do(func() {
		if node := s.Node(name); worldtest.IsOpen(node) != want {
			s.t.Errorf("node %s: want open=%t, got %+v", name, want, node.Spec)
		}
	})
}

// sweepFor runs the loop's sweep for a while.
func (s *scene) sweepFor(d time.Duration) {
	for until := time.Now().Add(d); time.Now().Before(until); time.Sleep(10 * time.Second) {
		s.Collect()
		s.Sweep(s.ctx, s.state())
	}
	s.Wait()
}
