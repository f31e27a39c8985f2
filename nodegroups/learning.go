package nodegroups

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/nodegroups/internal/learn"
)

// learn updates the observed template from the group's real nodes.
func (g *groupRun) learn() {
	g.checkRevision()
	prior := learn.Prior{
		Previous:   g.memory.Picture,
		LimitFalls: func(driver string) bool { return g.survey.Driver(driver).LimitFalls },
	}
	if g.Template != nil {
		prior.Declared, prior.Mixed = g.Template.Node, g.Template.Mixed
	}
	if prior.Previous != nil {
		g.sizeBefore = prior.Previous.Allocatable
	}
	samples := g.samples(g.memory.RevisedAt)
	g.memory.Picture = learn.From(samples, prior)
	switch {
	case len(samples) > 0 || g.memory.Picture == nil:
		g.memory.EmptySince = time.Time{}
	case g.memory.EmptySince.IsZero():
		g.memory.EmptySince = g.now
	case g.now.Sub(g.memory.EmptySince) >= g.config.TemplateExpiry:
		g.memory.Picture, g.memory.EmptySince = nil, time.Time{}
	}
	g.observed = g.memory.Picture
	if g.observed == nil && (prior.Declared == nil || !hasSize(declaredAllocatable(prior.Declared))) {
		// Outdated nodes are a better guess at the size than none.
		g.observed = learn.From(g.samples(time.Time{}), prior)
	}
	g.observed = cmp.Or(g.observed, &learn.Observed{})
}

func (g *groupRun) checkRevision() {
	if g.Template == nil || g.ReadError != "" {
		return
	}
	revision := cmp.Or(g.Template.Revision, digest(g.Template))
	if g.Template.Revision == "" && guessesZone(g.Template) {
		// The guess may differ from one reading to the next. A saved memory may have it in its digest.
		withoutZones := *g.Template
		withoutZones.Zones = nil
		withGuess := digest(&withoutZones)
		withoutZones.Node = withoutZones.Node.DeepCopy()
		maps.DeleteFunc(withoutZones.Node.Labels, func(key, _ string) bool { return learn.IsZonal(key) })
		if revision = digest(&withoutZones); g.memory.Revision == withGuess {
			g.memory.Revision = revision
		}
	}
	if g.memory.Revision != "" && g.memory.Revision != revision {
		g.memory.RevisedAt = g.now.Truncate(time.Second) // as a node's creation time is
		g.memory.Picture, g.memory.Miss, g.memory.BootTimes, g.memory.StartupTaints = nil, nil, nil, false
	}
	g.memory.Revision = revision
}

// digest fingerprints a declaration. It leaves out the node's name, which many
// providers make up afresh for every call.
func digest(t *cloudprovider.Template) string {
	var lines []string
	for key, value := range t.Node.Labels {
		if key != corev1.LabelHostname && value != t.Node.Name {
			lines = append(lines, fmt.Sprintf("label %q=%q", key, value))
		}
	}
	for _, taint := range t.Node.Spec.Taints {
		lines = append(lines, "taint "+taint.ToString())
	}
	for name, amount := range declaredAllocatable(t.Node) {
		lines = append(lines, fmt.Sprintf("resource %s=%s", name, amount.String()))
	}
	for driver, limit := range t.AttachLimits {
		lines = append(lines, fmt.Sprintf("limit %s=%d", driver, limit))
	}
	for _, zone := range t.Zones {
		lines = append(lines, "zone "+zone.Name)
	}
	slices.Sort(lines)
	sum := sha256.Sum256(fmt.Append(nil, lines))
	return hex.EncodeToString(sum[:8])
}

func (g *groupRun) samples(createdSince time.Time) []learn.Sample {
	samples := make([]learn.Sample, 0, len(g.members))
	for _, m := range g.members {
		if !m.gone && !m.Draining && !m.node.CreationTimestamp.Time.Before(createdSince) {
			s := g.sampleOf(m)
			// A launched node's labels are judged against the template before they may shape it.
			s.Ready = s.Ready && (m.started() || !m.launched() || !m.young)
			samples = append(samples, s)
		}
	}
	return samples
}

func (g *groupRun) sampleOf(m *member) learn.Sample {
	name := m.node.Name
	return learn.Sample{
		Node:      m.node,
		Taints:    g.taints.Lasting(m.node.Spec.Taints),
		CSINode:   g.csiNodes[name],
		Slices:    g.slices[name],
		Volumes:   g.volumesOf(m.node),
		LocalPods: g.localPods[name],
		Ready:     m.Ready(),
		Young:     m.young,
	}
}

// sampleOfLaunch also counts a cordon: on a node that has just joined, it is no passing
// state, unless other members show that the group's nodes do take pods.
func (g *groupRun) sampleOfLaunch(m *member) learn.Sample {
	s := g.sampleOf(m)
	s.Taints = slices.DeleteFunc(s.Taints, g.passes)
	open := func(other *member) bool { return other.Ready() && !other.node.Spec.Unschedulable }
	if m.node.Spec.Unschedulable && !g.config.ScaleFromUnschedulable && !slices.ContainsFunc(g.members, open) {
		s.Taints = append(s.Taints, corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
	}
	return s
}

// checkLaunches compares the nodes of the latest order with their prediction while
// they start. After that the mismatch can only shrink, so later edits by hand teach nothing.
func (g *groupRun) checkLaunches() *learn.Mismatch {
	var mismatch learn.Mismatch
	if g.memory.Miss != nil {
		mismatch = *g.memory.Miss
	}
	launches := latestLaunches(g.launches())
	if slices.ContainsFunc(launches, func(m *member) bool { return !m.started() }) {
		mismatch.Allocatable = g.shortfall(launches, mismatch)
		mismatch.Node, mismatch.At = cmp.Or(mismatch.Node, launches[0].node.Name), launches[0].node.CreationTimestamp.UTC()
	}
	// A later order whose nodes are still starting must not hide what an earlier one's show.
	usable := latestLaunches(slices.DeleteFunc(g.launches(), func(m *member) bool { return m.state != NodeReady }))
	if slices.ContainsFunc(usable, func(m *member) bool { return !m.started() }) {
		shared := g.sharedMismatch(usable)
		mismatch.Node, mismatch.Labels, mismatch.Taints = shared.Node, shared.Labels, shared.Taints
	} else if i := slices.IndexFunc(g.members, func(m *member) bool { return m.node.Name == mismatch.Node }); i >= 0 && g.members[i].state == NodeReady {
		mismatch = mismatch.StillShownBy(g.sampleOfLaunch(g.members[i]))
	}
	if g.memory.Miss = &mismatch; mismatch.Empty() {
		g.memory.Miss = nil
	}
	return g.memory.Miss
}

// shortfall returns the resources that all the launches have less of than was expected. If they have outvoted
// the older nodes, they match the template, but only for as long as they stay. So the size before them counts too.
func (g *groupRun) shortfall(launches []*member, known learn.Mismatch) corev1.ResourceList {
	short := g.sharedMismatch(launches).Allocatable
	for name, learned := range g.observed.Allocatable {
		_, found := short[name]
		_, noted := known.Allocatable[name]
		fell := learned.Cmp(g.sizeBefore[name]) < 0 || noted && !known.At.Before(launches[0].history.OrderedAt.Truncate(time.Second))
		if !found && fell && !slices.ContainsFunc(launches, func(m *member) bool { return learned.Cmp(m.node.Status.Allocatable[name]) != 0 }) {
			short[name] = learned
		}
	}
	return short
}

func (g *groupRun) launches() (launches []*member) {
	for _, m := range g.members {
		if m.launched() && m.state != NodeBeingDeleted && !m.history.OrderedAt.Before(g.memory.RevisedAt) && len(g.templates) > 0 {
			launches = append(launches, m)
		}
	}
	return launches
}

func latestLaunches(launches []*member) (latest []*member) {
	for _, m := range launches {
		switch at := m.history.OrderedAt; {
		case len(latest) == 0 || at.After(latest[0].history.OrderedAt):
			latest = []*member{m}
		case at.Equal(latest[0].history.OrderedAt):
			latest = append(latest, m)
		}
	}
	return latest
}

func (g *groupRun) sharedMismatch(launches []*member) learn.Mismatch {
	var shared learn.Mismatch
	for i, m := range launches {
		mismatch := learn.Compare(g.templateFor(learn.ZoneOf(m.node.Labels)).prediction, g.sampleOfLaunch(m))
		// A zone has to be a real one to count, and zones.go deals with the labels that follow it.
		maps.DeleteFunc(mismatch.Labels, func(key, value string) bool {
			return learn.IsZonal(key) && (key != corev1.LabelTopologyZone || value == "")
		})
		if i == 0 {
			shared = mismatch
		}
		shared = shared.Shared(mismatch)
	}
	return shared
}
