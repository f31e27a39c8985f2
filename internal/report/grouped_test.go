package report

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tandem/tandem/internal/plan"
)

func TestTheGroupedFormTellsEachReasonOnce(t *testing.T) {
	const pods, groups, sizes = 3000, 300, 30
	var reasons []plan.Reason
	for i := range groups {
		reasons = append(reasons, plan.Reason{NodeGroup: fmt.Sprint("g", i), Check: "NodeResourcesFit", Message: fmt.Sprint("a new node has ", i%sizes)})
	}
	p := &plan.Plan{Unplaced: []plan.Unplaced{{Pod: "a/odd", Reasons: []plan.Reason{{Check: plan.CheckSettling, Message: "wait"}}}}}
	for i := range pods {
		p.Unplaced = append(p.Unplaced, plan.Unplaced{Pod: fmt.Sprint("a/web-", i), Reasons: reasons})
	}
	if size := len(render(t, p, Options{Format: JSON, Grouped: true})); size > 200*pods {
		t.Errorf("it is %d bytes", size)
	}
	if len(p.Unplaced[1].Reasons) != groups || p.GroupedUnplaced != nil {
		t.Error("the plan was modified")
	}
	got := Grouped(p, false)
	if set := got.GroupedUnplaced[0]; len(got.Unplaced) != pods+1 || len(set.Pods) != pods || len(set.Reasons)+set.OmittedReasons != sizes || set.Reasons[0].NodeGroups[1] != "g30" {
		t.Errorf("got %d pods, %+v and %d more", len(set.Pods), set.Reasons, set.OmittedReasons)
	}
	want := plan.UnplacedSet{Pods: []string{"a/odd"}, Reasons: []plan.SharedReason{{NodeGroups: []string{}, Check: plan.CheckSettling, Message: "wait"}}}
	if diff := cmp.Diff(want, got.GroupedUnplaced[1]); diff != "" {
		t.Error(diff)
	}
	whole := Grouped(p, true).GroupedUnplaced[0]
	if named := slices.Concat(each(whole.Reasons, func(r plan.SharedReason) []string { return r.NodeGroups })...); len(named) != groups || whole.OmittedReasons != 0 {
		t.Errorf("with all, %d groups are named", len(named))
	}
}
