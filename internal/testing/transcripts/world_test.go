package transcripts

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/testing/fixture"
	"github.com/tandem/tandem/nodegroups"
)

const scanInterval = 10 * time.Second

// world is a cluster and a cloud in which nothing happens unless the transcript says so.
type world struct {
	t           *testing.T
	now         time.Time
	groups      map[string]*group
	machines    []*machine
	deployments map[string]*deployment
}

type group struct {
	name, cpu, zone string
	// actualCPU is what its nodes have, whatever the template declares.
	actualCPU string
	price     float64
	// stock is "refuses", "fails", "hides" or empty.
	stock    string
	launched int
}

type machine struct {
	name                              string
	group                             *group
	registered, ready                 time.Time
	failed, hidden, tainted, deleting bool
}

type deployment struct {
	cpu, spread string
	// nodes has each pod's node, which is empty while it is pending.
	nodes []string
	// queue is the number of replicas that its HPA's metric asks for, if it has one.
	queue int64
}

func newWorld(t *testing.T) *world {
	return &world{t: t, now: fixture.Now(), groups: map[string]*group{}, deployments: map[string]*deployment{}}
}

func (w *world) change(c command) {
	name := c.names[0]
	switch c.verb {
	case "group": // NAME cpu= price= [zone=] [actual-cpu=] [nodes=]
		w.addGroup(name, c)
	case "stock": // GROUP [orders=refuses|fails|hides]: how the cloud answers from now on.
		w.groups[name].stock = c.options["orders"]
		for _, m := range w.machines {
			m.hidden = m.hidden && m.group.stock == "hides"
		}
	case "deployment": // NAME cpu= [on=NODE,...] [spread=KEY]
		w.deployments[name] = &deployment{cpu: c.options["cpu"], spread: c.options["spread"], nodes: strings.Fields(strings.ReplaceAll(c.options["on"], ",", " "))}
	case "scale": // DEPLOYMENT replicas=
		d, replicas := w.deployments[name], int(c.number("replicas"))
		d.nodes = append(d.nodes, make([]string, replicas)...)[:replicas]
	case "queue": // DEPLOYMENT length=: its HPA wants one replica for each item.
		w.deployments[name].queue = int64(c.number("length"))
	default:
		for _, name := range c.names {
			w.changeMachine(c.verb, w.machine(name))
		}
	}
}

func (w *world) changeMachine(verb string, m *machine) {
	switch verb {
	case "register": // NODE...: the Node appears, not ready.
		m.registered = w.now
	case "ready": // NODE...
		m.registered, m.ready = cmp.Or(m.registered, w.now), w.now
	case "taint": // NODE...: a drain begins.
		m.tainted = true
	case "evict": // NODE...: its pods are pending again.
		for _, d := range w.deployments {
			for i, node := range d.nodes {
				if node == m.name {
					d.nodes[i] = ""
				}
			}
		}
	case "gone": // NODE...: the machine and its Node are no more.
		w.machines = slices.DeleteFunc(w.machines, func(other *machine) bool { return other == m })
	default:
		w.t.Fatalf("unknown command %q", verb)
	}
}

func (w *world) addGroup(name string, c command) {
	g := &group{name: name, cpu: c.options["cpu"], actualCPU: cmp.Or(c.options["actual-cpu"], c.options["cpu"]), zone: cmp.Or(c.options["zone"], "a"), price: c.number("price")}
	w.groups[name] = g
	if c.options["nodes"] == "" {
		return
	}
	for range int(c.number("nodes")) {
		m := w.launch(g)
		m.registered, m.ready = w.now.Add(-time.Hour), w.now.Add(-time.Hour)
	}
}

func (w *world) launch(g *group) *machine {
	g.launched++
	m := &machine{name: fmt.Sprint(g.name, "-", g.launched), group: g, failed: g.stock == "fails", hidden: g.stock == "hides"}
	w.machines = append(w.machines, m)
	return m
}

func (w *world) machine(name string) *machine {
	i := slices.IndexFunc(w.machines, func(m *machine) bool { return m.name == name })
	if i < 0 {
		w.t.Fatalf("there is no machine %q", name)
	}
	return w.machines[i]
}

func stockOut() *cloudprovider.LaunchError {
	return &cloudprovider.LaunchError{Code: "OutOfStock", Message: "none left", OutOfResources: true}
}

func (w *world) increase(name string, add int) error {
	g := w.groups[name]
	if g.stock == "refuses" {
		return stockOut()
	}
	for range add {
		w.launch(g)
	}
	return nil
}

func (w *world) repair(repair plan.Repair) {
	if len(repair.Instances) == 0 {
		w.t.Fatalf("this cloud has no request without a machine: %+v", repair)
	}
	w.machines = slices.DeleteFunc(w.machines, func(m *machine) bool { return slices.Contains(repair.Instances, m.id()) })
}

func (w *world) bind(p *plan.Plan) (output []string) {
	bound := 0
	for _, placed := range p.Placements {
		if placed.New || placed.Arriving {
			continue
		}
		for name, d := range w.deployments {
			for i := range d.nodes {
				if d.nodes[i] == "" && placed.Pod == fmt.Sprintf("%s/%s-v1-%d", fixture.Namespace, name, i) {
					d.nodes[i] = placed.Node
					bound++
				}
			}
		}
	}
	return []string{fmt.Sprint(bound, " bound")}
}

func (w *world) state() *cluster.State {
	var parts []fixture.Part
	for _, g := range w.groups {
		parts = append(parts, w.observe(g))
	}
	for _, m := range w.machines {
		if !m.registered.IsZero() {
			parts = append(parts, m.node())
		}
	}
	for _, name := range slices.Sorted(maps.Keys(w.deployments)) {
		parts = append(parts, w.deployments[name].parts(name)...)
	}
	state := fixture.State(parts...)
	state.Now = w.now
	for i := range state.NodeGroups {
		g := &state.NodeGroups[i]
		g.TargetSize = len(slices.DeleteFunc(slices.Clone(g.Instances), func(i cloudprovider.Instance) bool { return i.State == cloudprovider.InstanceDeleting }))
	}
	return state
}

func (w *world) observe(g *group) fixture.Part {
	built := fixture.Group(g.name, g.cpu, "64Gi").Price(g.price).Zone(g.zone).Boot(2 * time.Minute)
	built.InstancesListed = true
	for _, m := range w.machines {
		if m.group == g && !m.hidden {
			built.Instances = append(built.Instances, m.instance())
		}
	}
	return built
}

func (m *machine) id() string { return "fixture://" + m.name }

func (m *machine) instance() cloudprovider.Instance {
	instance := cloudprovider.Instance{ID: m.id(), State: cloudprovider.InstanceCreating}
	switch {
	case m.deleting:
		instance.State = cloudprovider.InstanceDeleting
	case m.failed:
		instance.Error = stockOut()
	case !m.registered.IsZero():
		instance.State = cloudprovider.InstanceRunning
	}
	return instance
}

func (m *machine) node() fixture.Part {
	age := fixture.Now().Sub(m.registered)
	node := fixture.Node(m.name, m.group.actualCPU, "64Gi").In(m.group.name).Zone(m.group.zone).Age(age)
	if m.ready.IsZero() {
		return node.UnreadyFor(age).Taint(corev1.TaintNodeNotReady, "")
	}
	node.Status.Conditions[0].LastTransitionTime.Time = m.ready
	if m.tainted {
		node.Taint(nodegroups.TaintToBeDeleted, "")
	}
	return node
}

func (d *deployment) parts(name string) []fixture.Part {
	template := fixture.Template(d.cpu, "1Gi")
	if d.spread != "" {
		template.Spread(d.spread, name)
	}
	parts := []fixture.Part{fixture.Deployment(name, int32(len(d.nodes)), template).PodsOn(d.nodes...)}
	if d.queue > 0 {
		parts = append(parts, fixture.HPA("Deployment", name, 1, 100).Queue(1, d.queue))
	}
	return parts
}
