package controller

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func newPacer(wake <-chan struct{}) *pacer {
	return &pacer{Interval: 10 * time.Second, Wake: wake, Pause: time.Second, MaxPause: 5 * time.Second}
}

func timeWait(ctx context.Context, p *pacer, urgency Urgency) time.Duration {
	began := time.Now()
	p.Wait(ctx, urgency)
	return time.Since(began)
}

func TestWakeWaitsForTheBurstToEnd(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		first time.Duration
		pods  int
		want  time.Duration
	}{
		"no pod":                      {want: 10 * time.Second},
		"one pod":                     {first: 2000 * ms, pods: 1, want: 3000 * ms},
		"a burst":                     {first: 2000 * ms, pods: 4, want: 4800 * ms},
		"a burst across a scan":       {first: 9500 * ms, pods: 3, want: 11700 * ms},
		"pods that never stop coming": {first: 2000 * ms, pods: 100, want: 7000 * ms},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				wake := make(chan struct{}, c.pods)
				for i := range c.pods {
					time.AfterFunc(c.first+time.Duration(i)*600*ms, func() { wake <- struct{}{} })
				}
				if got := timeWait(t.Context(), newPacer(wake), Idle); got != c.want {
					t.Errorf("waited %s, want %s", got, c.want)
				}
			})
		})
	}
}

func TestALastingFailureSlowsDownToTheScanInterval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPacer(nil)
		var got []int64
		for _, urgency := range append(slices.Repeat([]Urgency{Prompt}, 9), Soon, Idle, Prompt) {
			got = append(got, timeWait(t.Context(), p, urgency).Milliseconds())
		}
		if want := []int64{100, 200, 400, 800, 1600, 3200, 6400, 10000, 10000, 2000, 10000, 100}; !slices.Equal(got, want) {
			t.Errorf("waited %v ms, want %v", got, want)
		}
	})
}

func TestLatestKeepsOnlyTheNewestValue(t *testing.T) {
	latest := newLatest[int]()
	for i := range 3 {
		latest.Put(i)
	}
	if got := <-latest; got != 2 || len(latest) != 0 {
		t.Errorf("got %d with %d more waiting, want 2 alone", got, len(latest))
	}
}
