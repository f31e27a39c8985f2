package world

import (
	"context"
	"fmt"
	"time"
)

// Verb is the kind of a Call.
type Verb string

// Reads of the API server and of the cloud.
const (
	GetNode       Verb = "get node"
	ListNodes     Verb = "list nodes"
	GetPod        Verb = "get pod"
	ListPods      Verb = "list pods"
	ListBudgets   Verb = "list budgets"
	GetAttachment Verb = "get attachment"
	ListGroups    Verb = "list groups"
	ReadTarget    Verb = "read target"
	ListMachines  Verb = "list machines"
)

// Writes to the API server and to the cloud.
const (
	UpdateNode     Verb = "update node"
	Evict          Verb = "evict"
	UpdatePod      Verb = "update pod"
	PatchPod       Verb = "patch pod"
	IncreaseSize   Verb = "increase size"
	DecreaseTarget Verb = "decrease target"
	DeleteMachines Verb = "delete machines"
)

// String gives the verb in words.
func (v Verb) String() string { return string(v) }

// IsWrite reports whether the verb asks for a change. Every read starts with get, list or read.
func (v Verb) IsWrite() bool { return v[:4] != "get " && v[:4] != "list" && v[:4] != "read" }

// IsCloud reports whether the verb goes to the cloud rather than to the API server.
func (v Verb) IsCloud() bool {
	return v == ListGroups || v == ReadTarget || v == ListMachines || v == IncreaseSize || v == DecreaseTarget || v == DeleteMachines
}

// Call is one request to the world.
type Call struct {
	Verb Verb
	// Name is the object's or the group's.
	Name string
	// Count is a change of size, a replica count or a grace period.
	Count    int
	Machines []string
	// Process and Sent are for a Link to fill in.
	Process string
	Sent    time.Time
}

// String gives one line for a log.
func (c Call) String() string {
	return fmt.Sprintf("%s %s: %s %s %d %v", c.Sent.Format("15:04:05.000"), c.Process, c.Verb, c.Name, c.Count, c.Machines)
}

// Link carries a call to the world, and runs its effect under the world's lock. It may
// delay, lose or fail the call, or have the effect omit items from the end of a list.
type Link func(ctx context.Context, call Call, effect func(omit int) error) error

// Direct is the Link on which every call succeeds at once.
func (w *World) Direct(_ context.Context, _ Call, effect func(omit int) error) (err error) {
	w.Do(func() { err = effect(0) })
	return err
}

// Send makes a call that has an answer.
func Send[T any](ctx context.Context, link Link, call Call, effect func(omit int) (T, error)) (none T, _ error) {
	var answer T
	if err := link(ctx, call, func(omit int) (err error) { answer, err = effect(omit); return err }); err != nil {
		return none, err
	}
	return answer, nil
}

func shortened[T any](list []T, omit int) []T { return list[:max(0, len(list)-omit)] }
