package demand

import "time"

// maxShortfalls bounds a Memory. Workloads beyond it are taken to make progress.
const maxShortfalls = 1000

// Memory holds the controllers that lack pods, by NAMESPACE/KIND/NAME. Only
// some kinds say when their pods are refused; for the rest, time tells.
type Memory struct {
	Shortfalls map[string]Shortfall `json:"shortfalls,omitempty"`
}

// Shortfall is the most pods that a controller has had while it lacked some, and since when.
type Shortfall struct {
	Pods  int       `json:"pods"`
	Since time.Time `json:"since"`
}

// Watch brings the memory up to date. Collect, called after it, plans nothing
// more for a controller that has long lacked pods without gaining any.
func (w *Workloads) Watch(before Memory) Memory {
	var after Memory
	for _, wl := range w.Workloads() {
		if len(after.Shortfalls) == maxShortfalls {
			break
		}
		if !wl.AnswersForPods() || w.state.IsUnapplied(wl.Meta) || w.missingPods(wl) == 0 {
			continue
		}
		key, pods := wl.Namespace+"/"+wl.String(), wl.ActivePods()
		shortfall, known := before.Shortfalls[key]
		if !known || pods > shortfall.Pods || shortfall.Since.After(w.state.Now) || shortfall.Since.Before(wl.Meta.CreationTimestamp.Time) {
			shortfall = Shortfall{Pods: pods, Since: w.state.Now}
		}
		if after.Shortfalls == nil {
			after.Shortfalls = map[string]Shortfall{}
		}
		after.Shortfalls[key] = shortfall
		w.stalled[wl] = w.longAgo(shortfall.Since)
	}
	return after
}
