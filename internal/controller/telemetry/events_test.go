package telemetry

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/tandem/tandem/internal/testing/fixture"
	"github.com/tandem/tandem/internal/testing/worldtest"
)

func newRecorder(duplicates bool) (*worldtest.World, *Events) {
	w := worldtest.New()
	return w, NewEvents(w.NewProcess("tandem").Client(), EventsConfig{Namespace: "kube-system", StatusConfigMap: "status", Duplicates: duplicates}, time.Now)
}

func TestLikeEventsComeOnceInFiveMinutes(t *testing.T) {
	for duplicates, want := range map[bool]int{false: 2, true: 6} {
		synctest.Test(t, func(t *testing.T) {
			w, r := newRecorder(duplicates)
			go r.Run(t.Context())
			for i := range 6 {
				r.Pod(fixture.Pod("web").Obj(), NotTriggerScaleUp, func() string { return fmt.Sprint("try ", i) })
				time.Sleep(time.Minute)
			}
			synctest.Wait()
			if len(w.Events) != want {
				t.Errorf("with duplicates %t: got %d events, want %d", duplicates, len(w.Events), want)
			}
		})
	}
}

func TestAFloodOfPodEventsNeitherBlocksNorCrowdsOutANodeEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, r := newRecorder(false)
		for i := range 3 * queueLength {
			r.Pod(fixture.Pod(fmt.Sprint("web-", i)).Obj(), TriggeredScaleUp, func() string { return "" })
		}
		r.Node(fixture.Node("a-1", "1", "1Gi").Node, ScaleDownFailed, strings.Repeat("é", maxMessage))
		r.Flush(t.Context())
		if len(w.Events) != 1 || len(r.queued) != queueLength+1 {
			t.Fatalf("got %d events sent and %d remembered", len(w.Events), len(r.queued))
		}
		e := w.Events[0]
		if got := fmt.Sprintln(e.Namespace, e.InvolvedObject.Kind, e.Type, e.Reason, e.Source.Component); got != "default Node Warning ScaleDownFailed cluster-autoscaler\n" {
			t.Errorf("got %s", got)
		}
		if len(e.Message) > maxMessage || !utf8.ValidString(e.Message) {
			t.Errorf("the message is badly cut, at %d bytes", len(e.Message))
		}
	})
}
