package planner

import (
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/provision"
)

// questions are those for the gRPC expander that the state had no answer to.
func (d *decision) questions() []provision.Question {
	if d.provisioner == nil {
		return nil
	}
	return d.provisioner.Questions()
}

func (d *decision) expanderFindings() []plan.Finding {
	if len(d.questions()) == 0 {
		return nil
	}
	return []plan.Finding{{
		Code: plan.ExpanderUnanswered, Severity: plan.SeverityWarning, Object: "expander",
		Message: "a choice among groups was made without the gRPC expander, for lack of its answer",
		Remedy:  "check --grpc-expander-url and the server, which is asked only about the present plan",
	}}
}
