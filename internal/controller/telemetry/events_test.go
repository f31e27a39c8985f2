package telemetry

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/testing/fixture"
	"github.com/tandem/tandem/internal/testing/worldtest"
)

// sending returns a recorder, and a function that lists the writes which have reached the API server.
func sending(t *testing.T, duplicates bool) (*Events, func() []*corev1.Event) {
	w := worldtest.New()
	e := SendEvents(t.Context(), w.NewProcess("tandem").Client(), EventsConfig{Namespace: "kube-system", StatusConfigMap: "status", Duplicates: duplicates})
	return e, func() (written []*corev1.Event) {
		w.Do(func() { written = w.Events })
		return written
	}
}

func TestLikeEventsComeOnceInFiveMinutes(t *testing.T) {
	for duplicates, want := range map[bool]int{false: 2, true: 40} {
		synctest.Test(t, func(t *testing.T) {
			e, written := sending(t, duplicates)
			for i := range 40 {
				e.Pod(fixture.Pod("web").Obj(), NotTriggerScaleUp, func() string { return fmt.Sprint("try ", i%20) })
				time.Sleep(10 * time.Second)
			}
			if got := len(written()); got != want {
				t.Errorf("with duplicates %t: got %d writes, want %d", duplicates, got, want)
			}
		})
	}
}

func TestEveryRemovalKeepsItsOwnEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e, written := sending(t, false)
		for i := range 40 {
			e.Status(ScaleDown, fmt.Sprint("removed node ", i))
		}
		e.Flush(t.Context())
		if got := written(); len(got) != 40 || got[39].Message != "removed node 39" {
			t.Errorf("got %v", got)
		}
	})
}

func TestAFloodOfPodEventsNeitherBlocksNorCrowdsOutANodeEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e, written := sending(t, false)
		began := time.Now()
		for i := range 3000 {
			e.Pod(fixture.Pod(fmt.Sprint("web-", i)).Obj(), TriggeredScaleUp, func() string { return "" })
		}
		e.Node(fixture.Node("a-1", "1", "1Gi").Node, ScaleDownFailed, strings.Repeat("é", maxMessage))
		e.Flush(t.Context())
		synctest.Wait()
		events := written()
		if len(events) != 2 || time.Since(began) >= podEventGap {
			t.Fatalf("got %d events after %s, want the first pod's and the node's at once", len(events), time.Since(began))
		}
		event := events[0]
		if event.InvolvedObject.Kind == "Pod" {
			event = events[1]
		}
		if got := fmt.Sprintln(event.Namespace, event.InvolvedObject.Kind, event.Type, event.Reason, event.Source.Component); got != "default Node Warning ScaleDownFailed cluster-autoscaler\n" {
			t.Errorf("got %s", got)
		}
		if len(event.Message) > maxMessage || !utf8.ValidString(event.Message) {
			t.Errorf("the message is badly cut, at %d bytes", len(event.Message))
		}
	})
}

func TestWithoutARecorderNoMessageIsBuilt(t *testing.T) {
	e := NewEvents(nil, EventsConfig{})
	e.Pod(fixture.Pod("web").Obj(), NotTriggerScaleUp, func() string {
		t.Error("built a message")
		return ""
	})
	e.Status(ScaleDown, "removed")
	e.Flush(t.Context())
}
