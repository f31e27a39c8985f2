package demand

import (
	"slices"
	"time"

	"github.com/tandem/tandem/internal/cluster"
)

const (
	// maxRemembered bounds each map of a Memory. Workloads beyond it are taken to make progress.
	maxRemembered = 1000
	// risesToBelieve is how many looks in a row must find more pods to show a controller
	// at work. One rise is also what a controller shows that has just filled its quota.
	risesToBelieve = 2
	// creationPause is the longest that a controller which may create pods leaves them missing.
	creationPause = 30 * time.Second
)

// Memory holds the workloads whose progress is awaited, by NAMESPACE/KIND/NAME.
type Memory struct {
	// Shortfalls are the controllers that lack pods. Only some kinds say when
	// their pods are refused; for the rest, time tells.
	Shortfalls map[string]Shortfall `json:"shortfalls,omitempty"`
	// Resizes are the controllers whose pods the VPA's updater should be making larger.
	Resizes map[string]Backlog `json:"resizes,omitempty"`
	Expectations
}

// Shortfall is the most pods that a controller has had while it lacked some, and since when.
type Shortfall struct {
	Pods  int       `json:"pods"`
	Since time.Time `json:"since"`
	// Rises counts the latest looks in a row that found more pods, and Gained those pods.
	// They are kept only while quotas may not be read.
	Rises  int `json:"rises,omitempty"`
	Gained int `json:"gained,omitempty"`
}

// Backlog is how many pods await a resize, and when that number last fell.
type Backlog struct {
	Pods  int       `json:"pods"`
	Since time.Time `json:"since"`
}

// Watch brings the memory up to date. Collect, called after it, plans nothing more for
// a controller that has long lacked pods without gaining any, or for resizes that do not happen.
func (w *Workloads) Watch(before Memory) Memory {
	after := Memory{Expectations: before.Expectations}
	w.remembered = before.Expectations
	for _, wl := range w.Workloads() {
		if wl.Meta != nil && w.state.IsUnapplied(wl.Meta) {
			continue
		}
		if len(after.Shortfalls) < maxRemembered && wl.AnswersForPods() && w.missingPods(wl) > 0 {
			w.shortfalls[wl] = w.shortfallOf(wl, before)
			remember(&after.Shortfalls, wl, w.shortfalls[wl])
		}
		if waiting := len(w.growingPods(wl)); waiting > 0 && len(after.Resizes) < maxRemembered {
			backlog, known := before.Resizes[memoryKey(wl)]
			if !known || waiting < backlog.Pods || w.outdated(backlog.Since, wl) {
				backlog.Since = w.state.Now
			}
			backlog.Pods, w.resizesStalled[wl] = waiting, w.longAgo(backlog.Since)
			remember(&after.Resizes, wl, backlog)
		}
	}
	return after
}

func (w *Workloads) shortfallOf(wl *cluster.Workload, before Memory) Shortfall {
	now := Shortfall{Pods: wl.ActivePods(), Since: w.state.Now}
	last, known := before.Shortfalls[memoryKey(wl)]
	switch {
	case !known || w.outdated(last.Since, wl):
	case now.Pods <= last.Pods:
		now.Pods, now.Since = last.Pods, last.Since
	case w.quotasUnread():
		now.Rises, now.Gained = last.Rises+1, last.Gained+now.Pods-last.Pods
	}
	return now
}

// outdated reports whether a time is from a clock that was set back, or from an earlier workload of the same name.
func (w *Workloads) outdated(since time.Time, wl *cluster.Workload) bool {
	return since.After(w.state.Now) || wl.Meta != nil && since.Before(wl.Meta.CreationTimestamp.Time)
}

func (w *Workloads) quotasUnread() bool { return slices.Contains(w.state.Unread, "ResourceQuota") }

func memoryKey(wl *cluster.Workload) string { return wl.Namespace + "/" + wl.String() }

func remember[V Shortfall | Backlog](into *map[string]V, wl *cluster.Workload, value V) {
	if *into == nil {
		*into = map[string]V{}
	}
	(*into)[memoryKey(wl)] = value
}
