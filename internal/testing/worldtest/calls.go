package worldtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/source"
)

// Verb is the kind of a Call.
type Verb int

// The reads, and from UpdateNode on the writes.
const (
	GetNode Verb = iota
	ListNodes
	ListPods
	ListBudgets
	GetAttachment
	GetConfigMap
	GetLease
	GetScale
	GetMetric
	ListGroups
	ReadTarget
	ListMachines

	UpdateNode
	Evict
	PatchPod
	CreateConfigMap
	UpdateConfigMap
	DeleteConfigMap
	CreateEvent
	WriteLease
	PutScale
	PatchStatus
	IncreaseSize
	DecreaseTarget
	DeleteMachines
)

// String gives the verb in words.
func (v Verb) String() string {
	return [...]string{
		"get node", "list nodes", "list pods", "list budgets", "get attachment", "get config map", "get lease", "get scale", "get metric",
		"list groups", "read target", "list machines",
		"update node", "evict", "patch pod", "create config map", "update config map", "delete config map", "create event", "write lease",
		"put scale", "patch status", "increase size", "decrease target", "delete machines",
	}[v]
}

// IsWrite reports whether the verb asks for a change.
func (v Verb) IsWrite() bool { return v >= UpdateNode }

// IsCloud reports whether the verb goes to the cloud rather than to the API server.
func (v Verb) IsCloud() bool { return v >= ListGroups && v <= ListMachines || v >= IncreaseSize }

// Call is one request of a process.
type Call struct {
	Process string
	Verb    Verb
	// Name is the object's or the group's.
	Name string
	// Count is a change of size, a replica count or a grace period.
	Count    int
	Machines []string
	Sent     time.Time
}

// String gives one line for a log.
func (c Call) String() string {
	return fmt.Sprintf("%s %s: %s %s %d %v", c.Sent.Format("15:04:05.000"), c.Process, c.Verb, c.Name, c.Count, c.Machines)
}

// Fate is what becomes of a call. The zero value is prompt success.
type Fate struct {
	// Delay passes before the call takes effect, which it does even if the caller has left.
	Delay time.Duration
	// Lost calls have no effect.
	Lost bool
	// Err replaces the answer, and with Silent no answer comes.
	Err    error
	Silent bool
	// Omit leaves so many items off the end of a list.
	Omit int
}

// Process is one replica's view of the world: its clients, its provider and its caches.
type Process struct {
	Name string
	// Dead processes reach nothing.
	Dead bool
	// Distort, if set, changes what the caches show.
	Distort func(*cluster.State)
	// Skew is how far the process's wall clock is off.
	Skew time.Duration
	// FactsAt is the moment that the objects of its latest State show.
	FactsAt time.Time

	world                 *World
	wake                  chan struct{}
	readCloud             func(context.Context, *cluster.State) error
	frozen                *cluster.State
	frozenAt, frozenUntil time.Time
}

// NewProcess adds a process.
func (w *World) NewProcess(name string) *Process {
	p := &Process{Name: name, world: w, wake: make(chan struct{}, 1)}
	p.readCloud = source.CloudReader(source.Options{Provider: p.Provider()})
	w.processes = append(w.processes, p)
	return p
}

// Now is the process's wall clock.
func (p *Process) Now() (now time.Time) {
	p.world.Do(func() { now = time.Now().Add(p.Skew) })
	return now
}

var errDead = errors.New("the process is dead")

// send makes a call. Its effect runs under the world's lock.
func send[T any](ctx context.Context, p *Process, call Call, effect func(Fate) (T, error)) (T, error) {
	type answer struct {
		value T
		err   error
	}
	var none T
	// Like client-go, and unlike some providers.
	if err := ctx.Err(); err != nil && !call.Verb.IsCloud() {
		return none, err
	}
	call.Process, call.Sent = p.Name, time.Now()
	fate, alive := p.admit(call)
	if !alive {
		return none, errDead
	}

	answered := make(chan answer, 1)
	time.AfterFunc(fate.Delay, func() {
		var a answer
		p.world.Do(func() {
			if fate.Lost {
				return
			}
			if p.world.Before != nil && call.Verb.IsWrite() {
				p.world.Before(call)
			}
			a.value, a.err = effect(fate)
		})
		if a.err = cmp.Or(fate.Err, a.err); !fate.Silent {
			answered <- a
		}
	})
	select {
	case a := <-answered:
		return a.value, a.err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

func (p *Process) admit(call Call) (fate Fate, alive bool) {
	w := p.world
	w.mu.Lock()
	defer w.mu.Unlock()
	if p.Dead {
		return fate, false
	}
	if call.Verb.IsWrite() {
		w.Writes = append(w.Writes, call)
	}
	if w.Meddle != nil {
		fate = w.Meddle(call)
	}
	return fate, true
}

func do(ctx context.Context, p *Process, call Call, effect func() error) error {
	_, err := send(ctx, p, call, func(Fate) (struct{}, error) { return struct{}{}, effect() })
	return err
}

func shortened[T any](list []T, fate Fate) []T { return list[:max(0, len(list)-fate.Omit)] }
