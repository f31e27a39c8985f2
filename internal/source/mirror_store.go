package source

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/source/kinds"
)

// reading is one object, and what is wrong with it.
type reading struct {
	object metav1.Object
	fault  error
	// dropped objects are left out of the State.
	dropped bool
}

func (r reading) shareWith(other reading) { kinds.Share(r.object, other.object) }

// store holds readings in a State's order, which also puts replicas side by side.
type store struct {
	readings []reading
	// view is nil after a change.
	view *view
}

type view struct {
	addTo    func(*cluster.State)
	findings []plan.Finding
}

func newStore(readings []reading) store {
	slices.SortFunc(readings, func(a, b reading) int { return kinds.Compare(a.object, b.object) })
	return store{readings: readings}
}

func (s *store) find(object metav1.Object) (int, bool) {
	return slices.BinarySearchFunc(s.readings, object, func(r reading, o metav1.Object) int { return kinds.Compare(r.object, o) })
}

// put returns the object that it replaced, or nil.
func (s *store) put(read reading) metav1.Object {
	s.view = nil
	i, found := s.find(read.object)
	for _, near := range s.readings[max(i-1, 0):min(i+1, len(s.readings))] {
		read.shareWith(near)
	}
	if !found {
		s.readings = slices.Insert(s.readings, i, read)
		return nil
	}
	before := s.readings[i].object
	s.readings[i] = read
	return before
}

func (s *store) remove(object metav1.Object) {
	if i, found := s.find(object); found {
		s.readings, s.view = slices.Delete(s.readings, i, i+1), nil
	}
}

func (s *store) addTo(state *cluster.State, kind *kinds.Kind) {
	if s.view == nil {
		s.view = s.newView(kind)
	}
	s.view.addTo(state)
	state.Findings = append(state.Findings, s.view.findings...)
}

func (s *store) newView(kind *kinds.Kind) *view {
	objects := make([]metav1.Object, 0, len(s.readings))
	var findings []plan.Finding
	for _, read := range s.readings {
		switch {
		case read.dropped:
			findings = append(findings, plan.Malformed(kind.Describe(read.object), "left out: "+read.fault.Error()))
			continue
		case read.fault != nil:
			findings = append(findings, plan.Malformed(kind.Describe(read.object), read.fault.Error()))
		}
		objects = append(objects, read.object)
	}
	return &view{addTo: kind.Bind(objects), findings: findings}
}
