package transcripts

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner"
	"github.com/tandem/tandem/internal/planner/operation"
	"github.com/tandem/tandem/internal/testing/golden"
)

// driver plays the controller: it decides, acts on the world, and records what happened.
type driver struct {
	*world
	config planner.Config
	memory planner.Memory
	last   *plan.Plan
	// ownMemory saves and reads the memory after each loop, and passes over kept files.
	ownMemory bool
}

func newDriver(t *testing.T) *driver {
	return &driver{world: newWorld(t), config: planner.DefaultConfig()}
}

func (d *driver) run(c command) []string {
	switch c.verb {
	case "loop": // [TIME]: one loop, after so much time.
		if len(c.names) > 0 {
			d.now = d.now.Add(c.duration())
		}
		return d.loop()
	case "idle": // TIME: loops every ten seconds. Only the orders and repairs are shown.
		return d.idle(c)
	case "bind": // The scheduler follows the last plan, as far as its nodes are ready.
		return d.bind(d.last)
	case "restart": // [FILE]: a new leader, with the saved memory or with one that an earlier release saved.
		d.restart(c.names)
	case "jump": // TIME: the wall clock is set, and no time passes.
		d.now = d.now.Add(c.duration())
		d.record(planner.ClockJumped{By: c.duration()})
	case "delete": // NODE: a drain ends, and the cloud agrees to delete the node.
		m := d.machine(c.names[0])
		m.deleting = true
		d.record(planner.NodeRemoved{Node: m.name, Group: m.group.name, At: d.now})
	case "untaint": // NODE: a drain fails.
		m := d.machine(c.names[0])
		m.tainted = false
		d.record(planner.RemovalFailed{Node: m.name, Group: m.group.name, At: d.now})
	default:
		d.change(c)
	}
	return nil
}

func (d *driver) record(outcome planner.Outcome) {
	d.memory = planner.Record(d.memory, outcome, d.config)
}

func (d *driver) loop() []string {
	actions := d.step()
	return append(describe(d.last), actions...)
}

func (d *driver) idle(c command) (output []string) {
	for end := d.now.Add(c.duration()); d.now.Before(end); {
		d.now = d.now.Add(scanInterval)
		for _, action := range d.step() {
			output = append(output, clock(d.now)+" "+action)
		}
	}
	return output
}

func (d *driver) step() (actions []string) {
	d.last, d.memory = planner.Decide(d.state(), d.memory, d.config)
	for _, repair := range d.last.Repairs {
		d.repair(repair)
		d.record(planner.Repaired{Repair: repair, At: d.now})
		actions = append(actions, fmt.Sprintf("repair %s: %s %d", repair.NodeGroup, repair.Action, repair.Count))
	}
	for _, up := range d.last.ScaleUps {
		actions = append(actions, d.order(up))
	}
	if d.ownMemory {
		d.load(d.save())
	}
	return actions
}

func (d *driver) order(up plan.ScaleUp) string {
	text := fmt.Sprintf("order %s +%d from %d", up.NodeGroup, up.Add, up.From)
	if up.ForForecast > 0 {
		text += fmt.Sprintf(", %d for the forecast", up.ForForecast)
	}
	planned := d.memory.Operations.Of(operation.Order, operation.Planned)[0].ID
	d.record(planner.OrderSent{Order: planned, At: d.now})
	if err := d.increase(up.NodeGroup, up.Add); err != nil {
		d.record(planner.OrderFailed{Group: up.NodeGroup, Order: planned, Err: err, At: d.now})
		return text + ": refused"
	}
	d.record(planner.OrderTaken{Order: planned, At: d.now})
	return text
}

// restart writes a kept file only if there is none: it stands for the release that wrote it.
func (d *driver) restart(kept []string) {
	saved := d.save()
	if len(kept) > 0 && !d.ownMemory {
		path := filepath.Join("testdata", "kept", kept[0])
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) && golden.Updating() {
			must(d.t, os.WriteFile(path, append(saved, '\n'), 0o644))
		}
		var err error
		saved, err = os.ReadFile(path)
		must(d.t, err)
	}
	d.load(saved)
	d.record(planner.Inherited{At: d.now})
}

func (d *driver) save() []byte {
	saved, err := planner.EncodeMemory(d.memory)
	must(d.t, err)
	return saved
}

func (d *driver) load(saved []byte) {
	var err error
	d.memory, err = planner.DecodeMemory(saved)
	must(d.t, err)
}
