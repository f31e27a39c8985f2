package operation

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Set holds the open operations. Its zero value is valid, and its methods return a changed copy.
type Set struct {
	// Serial is the number of the latest ID.
	Serial int `json:"serial,omitempty"`
	// Open is oldest first.
	Open []Operation `json:"open,omitempty"`
}

// Add opens an operation under a new ID.
func (s Set) Add(o Operation) (Set, ID) {
	s, ids := s.AddAll([]Operation{o})
	return s, ids[0]
}

// AddAll opens each operation under a new ID.
func (s Set) AddAll(operations []Operation) (Set, []ID) {
	var ids []ID
	s.Open = slices.Clone(s.Open)
	for _, o := range operations {
		s.Serial++
		o.ID = ID(fmt.Sprintf("%s-%d", strings.ToLower(string(o.Kind)), s.Serial))
		s.Open, ids = append(s.Open, o), append(ids, o.ID)
	}
	return s, ids
}

// Put replaces the operation with the same ID, or opens one whose ID the caller chose.
func (s Set) Put(o Operation) Set {
	s.Open = slices.Clone(s.Open)
	if i := s.index(o.ID); i >= 0 {
		s.Open[i] = o
	} else {
		s.Open = append(s.Open, o)
	}
	return s
}

// Get returns an open operation. Its slices and maps are shared, and must not be changed.
func (s Set) Get(id ID) (Operation, bool) {
	if i := s.index(id); i >= 0 {
		return s.Open[i], true
	}
	return Operation{}, false
}

func (s Set) index(id ID) int {
	return slices.IndexFunc(s.Open, func(o Operation) bool { return o.ID == id })
}

// End closes an operation.
func (s Set) End(id ID) Set { return s.EndFunc(func(o Operation) bool { return o.ID == id }) }

// EndFunc closes the operations that match.
func (s Set) EndFunc(match func(Operation) bool) Set {
	if s.Open = slices.DeleteFunc(slices.Clone(s.Open), match); len(s.Open) == 0 {
		s.Open = nil
	}
	return s
}

// Of returns the operations of one kind, and only those in one of the phases if any is given.
func (s Set) Of(kind Kind, phases ...Phase) []Operation {
	return slices.DeleteFunc(slices.Clone(s.Open), func(o Operation) bool {
		return o.Kind != kind || len(phases) > 0 && !slices.Contains(phases, o.Phase)
	})
}

// Replace puts operations in place of all those of their kind.
func (s Set) Replace(kind Kind, operations []Operation) Set {
	s = s.EndFunc(func(o Operation) bool { return o.Kind == kind })
	s.Open = append(s.Open, operations...)
	return s
}

// Owners returns the operation that each registered node belongs to. Of several, the newest counts.
func (s Set) Owners() map[string]Operation {
	owners := map[string]Operation{}
	for _, o := range s.Open {
		for _, node := range o.Nodes {
			if node.Name != "" {
				owners[node.Name] = o
			}
		}
	}
	return owners
}

// Shifted moves every time along with a clock that has jumped.
func (s Set) Shifted(by time.Duration) Set {
	shift := func(t *time.Time) {
		if !t.IsZero() {
			*t = t.Add(by)
		}
	}
	s.Open = slices.Clone(s.Open)
	for i := range s.Open {
		o := &s.Open[i]
		shift(&o.Began)
		shift(&o.Deadline)
		shift(&o.LandedAt)
		o.Nodes, o.Hosts = slices.Clone(o.Nodes), slices.Clone(o.Hosts)
		for _, nodes := range [][]Node{o.Nodes, o.Hosts} {
			for n := range nodes {
				shift(&nodes[n].UsableAt)
			}
		}
	}
	return s
}

// WithoutClasses forgets which pods are planned where, which is the bulk of a large order.
func (s Set) WithoutClasses() Set {
	s.Open = slices.Clone(s.Open)
	for i := range s.Open {
		o := &s.Open[i]
		o.Classes, o.Nodes = nil, slices.Clone(o.Nodes)
		for n := range o.Nodes {
			o.Nodes[n].Classes = nil
		}
		o.Hosts = nil
	}
	return s
}

// WithoutReservedNodes ends the reservation of every node that has registered.
func (s Set) WithoutReservedNodes() Set {
	opened := func(nodes []Node) []Node {
		nodes = slices.Clone(nodes)
		for n := range nodes {
			if nodes[n].Name != "" {
				nodes[n].Reservation = ""
			}
		}
		return nodes
	}
	s.Open = slices.Clone(s.Open)
	for i := range s.Open {
		s.Open[i].Nodes, s.Open[i].Hosts = opened(s.Open[i].Nodes), opened(s.Open[i].Hosts)
	}
	return s
}
