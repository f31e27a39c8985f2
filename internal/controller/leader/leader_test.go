package leader

import (
	"context"
	"errors"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"

	"github.com/tandem/tandem/internal/testing/worldtest"
)

// candidate leads until its term ends, or until it has been stopped and has tidied up for a minute.
type candidate struct {
	stop         context.CancelFunc
	began, ended time.Time
	result       chan error
}

func stand(t *testing.T, w *worldtest.World, name string) *candidate {
	ctx, stop := context.WithCancel(klog.NewContext(t.Context(), logr.Discard()))
	c := &candidate{stop: stop, result: make(chan error, 1)}
	config := DefaultConfig()
	config.Identity = name
	var p *worldtest.Process
	w.Do(func() { p = w.NewProcess(name) })
	go func() {
		defer close(c.result)
		c.result <- Run(ctx, p.Client(), "kube-system", config, func(term context.Context) {
			c.began = time.Now()
			select {
			case <-term.Done():
			case <-ctx.Done():
				time.Sleep(time.Minute)
			}
			c.ended = time.Now()
		})
	}()
	t.Cleanup(func() { <-c.result })
	time.Sleep(time.Second)
	return c
}

func TestAStoppingLeaderKeepsTheLeaseUntilItHasTidiedUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := worldtest.New()
		first, second := stand(t, w, "first"), stand(t, w, "second")
		first.stop()
		if err := <-first.result; err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Minute)
		second.stop()
		<-second.result
		if gap := second.began.Sub(first.ended); gap < 0 || gap > 5*time.Second {
			t.Errorf("the second began %s after the first ended, want within one retry", gap)
		}
		if w.Lease.Name != "cluster-autoscaler" {
			t.Errorf("the Lease is called %s", w.Lease.Name)
		}
	})
}

func TestALeaderThatCannotRenewStopsBeforeItsSuccessorStarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := worldtest.New()
		first, second := stand(t, w, "first"), stand(t, w, "second")
		cut := time.Now()
		w.Do(func() {
			w.Meddle = func(call worldtest.Call) worldtest.Fate {
				return worldtest.Fate{Lost: call.Process == "first", Silent: call.Process == "first"}
			}
		})
		if err := <-first.result; !errors.Is(err, ErrLost) {
			t.Errorf("got %v, want ErrLost", err)
		}
		time.Sleep(time.Minute)
		second.stop()
		<-second.result
		if first.ended.Sub(cut) > DefaultConfig().RenewDeadline || !second.began.After(first.ended) {
			t.Errorf("after the cut the first ended at %s, and the second began at %s", first.ended.Sub(cut), second.began.Sub(cut))
		}
	})
}

func TestALeaderStopsAsSoonAsItSeesAnotherHolder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := worldtest.New()
		c := stand(t, w, "first")
		taken := time.Now()
		w.Do(func() { w.HandLease("other") })
		if err := <-c.result; !errors.Is(err, ErrLost) {
			t.Errorf("got %v, want ErrLost", err)
		}
		if late := c.ended.Sub(taken); late > DefaultConfig().RetryPeriod || w.Holder() != "other" {
			t.Errorf("it stopped after %s, and the holder is %q", late, w.Holder())
		}
	})
}

func TestTheHolderIsTheHostnameOnlyInAPod(t *testing.T) {
	host, _ := os.Hostname()
	t.Setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
	if got, _ := DefaultConfig().identity(); got != host {
		t.Errorf("in a pod the holder is %q, want %q", got, host)
	}
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	one, _ := DefaultConfig().identity()
	if other, _ := DefaultConfig().identity(); one == other {
		t.Errorf("two processes on a host are both %q", one)
	}
}
