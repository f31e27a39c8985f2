package nodegroups

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/nodegroups/internal/learn"
	"github.com/tandem/tandem/nodegroups/internal/ledger"
)

// Input is what Assess reads. It modifies none of it.
type Input struct {
	Now          time.Time
	Observations []Observation
	// GPULabel is the provider's label for a node's GPU type, if it has one.
	GPULabel string

	Nodes []*corev1.Node
	// Pods are all the cluster's pods.
	Pods []*corev1.Pod
	// DaemonPods holds one pod for each DaemonSet, at its admitted size, with its
	// owner reference and no node.
	DaemonPods []*corev1.Pod

	CSINodes          []*storagev1.CSINode
	CSIDrivers        []*storagev1.CSIDriver
	StorageClasses    []*storagev1.StorageClass
	PersistentVolumes []*corev1.PersistentVolume

	ResourceSlices         []*resourcev1.ResourceSlice
	ResourceClaimTemplates []*resourcev1.ResourceClaimTemplate
}

// Assess works out each group's templates, members, arriving nodes and health.
// The result does not depend on the order of the input's lists of groups and nodes.
func Assess(in Input, memory Memory, config Config) (Assessment, Memory) {
	c := newCluster(in, config)
	a := Assessment{nodes: make(map[string]placedNode, len(in.Nodes))}
	next := memory.ofMissingGroups(in, config)
	var runs []*groupRun
	for _, observation := range slices.SortedFunc(slices.Values(in.Observations), func(a, b Observation) int { return strings.Compare(a.ID, b.ID) }) {
		g := newGroupRun(c, observation, memory.Groups[observation.ID])
		a.Groups = append(a.Groups, g.assess())
		for _, m := range g.members {
			a.nodes[m.node.Name] = placedNode{group: g.ID, state: m.state}
		}
		next.Groups[g.ID] = g.memory
		runs = append(runs, g)
	}
	a.addUnmanaged(c)
	a.Health = a.clusterHealth(config)
	for _, g := range runs {
		a.Repairs = append(a.Repairs, g.repairs(a.Health.Healthy)...)
	}
	a.Warnings = warnings(c, a, runs)
	a.CSINodes = completeCSINodes(c, runs)
	next.boundDevices()
	return a, next
}

// groupRun is the working state of one group's assessment.
type groupRun struct {
	Observation
	*cluster
	// memory is a shallow copy: its maps and slices are replaced, never changed.
	memory groupMemory

	provisionTime time.Duration
	startupTime   time.Duration

	instances map[string]cloudprovider.Instance
	members   []*member
	target    int
	// gap is the part of the target that has no Node.
	gap      int
	requests ledger.Ledger
	// newcomers has the order behind each node that has just closed a request.
	newcomers map[string]string
	// failed are the instances that the cloud could not launch.
	failed    []cloudprovider.Instance
	observed  *learn.Observed
	daemons   []daemon
	templates []Template
	// sizeBefore is what the observed template could allocate before this run's nodes had their say.
	sizeBefore corev1.ResourceList
}

func newGroupRun(c *cluster, observation Observation, memory groupMemory) *groupRun {
	if observation.Template != nil && observation.Template.Node == nil {
		declared := *observation.Template
		declared.Node = &corev1.Node{}
		observation.Template = &declared
	}
	return &groupRun{
		Observation:   observation,
		cluster:       c,
		memory:        memory.resumed(c.now, c.config),
		provisionTime: durationOr(observation.Options.MaxNodeProvisionTime, c.config.MaxNodeProvisionTime),
		startupTime:   durationOr(observation.Options.MaxNodeStartupTime, c.config.MaxNodeStartupTime),
	}
}

// durationOr takes zero as unset, which is how some providers send it.
func durationOr(d *metav1.Duration, fallback time.Duration) time.Duration {
	if d == nil || d.Duration <= 0 {
		return fallback
	}
	return d.Duration
}

func (g *groupRun) assess() Group {
	g.readMembers()
	g.account()
	g.learn()
	g.learnDaemons()
	g.templates = g.buildTemplates(nil)
	g.classifyMembers()
	if mismatch := g.checkLaunches(); mismatch != nil {
		g.templates = g.buildTemplates(mismatch)
	}
	g.rememberMembers()

	group := Group{
		ID:          g.ID,
		MinSize:     g.MinSize,
		MaxSize:     g.MaxSize,
		TargetSize:  g.target,
		HourlyPrice: g.HourlyPrice,
		BootTime:    g.bootTime(),
		Options:     g.Options,
		Templates:   g.templates,
		Arriving:    g.arrivals(),
		Newcomers:   g.newcomers,
		Failures:    g.memory.Failures.Count,
		Backoff:     g.memory.Failures.backoffAt(g.now),
		Health:      g.health(),
		Undeletable: g.undeletable(),
		LevelsZones: slices.ContainsFunc(g.Notices, func(n cloudprovider.Notice) bool { return n.LevelsZones }),
	}
	for _, m := range g.members {
		if !g.isArriving(m) {
			group.Members = append(group.Members, m.node)
		}
		if g.instances[m.node.Spec.ProviderID].Protected {
			group.Protected = append(group.Protected, m.node.Name)
		}
	}
	group.Closed = g.closures(group)
	return group
}
