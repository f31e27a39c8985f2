package nodegroups

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/nodegroups/internal/learn"
)

// zones lists where the group's next node may land, sorted. The declaration decides,
// unless it names no zone, only guesses, or has been proved wrong by a launch. If no
// zone is known there is one, with no name.
func (g *groupRun) zones(mismatch *learn.Mismatch) []cloudprovider.Zone {
	byName := map[string]cloudprovider.Zone{}
	guessed := g.Template != nil && guessesZone(g.Template)
	if g.Template != nil {
		for _, zone := range g.Template.Zones {
			byName[zone.Name] = zone
		}
		overruled := guessed && len(g.observed.Labels.Zones) > 0
		if name := learn.ZoneOf(g.Template.Node.Labels); name != "" && len(byName) == 0 && !overruled {
			byName[name] = cloudprovider.Zone{Name: name}
		}
	}
	var seen []string
	if mismatch != nil && mismatch.Labels[corev1.LabelTopologyZone] != "" {
		seen = append(seen, mismatch.Labels[corev1.LabelTopologyZone])
	}
	if len(byName) == 0 || len(seen) > 0 || guessed {
		seen = slices.AppendSeq(seen, maps.Keys(g.observed.Labels.Zones))
	}
	for _, name := range seen {
		if _, declared := byName[name]; !declared {
			byName[name] = cloudprovider.Zone{Name: name}
		}
	}
	if len(byName) == 0 {
		return []cloudprovider.Zone{{}}
	}
	zones := make([]cloudprovider.Zone, 0, len(byName))
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		zones = append(zones, byName[name])
	}
	return zones
}

func guessesZone(t *cloudprovider.Template) bool {
	return slices.Contains(t.GuessedLabels, corev1.LabelTopologyZone) || slices.Contains(t.GuessedLabels, corev1.LabelFailureDomainBetaZone)
}

// templateFor returns a zone's template, else the first, else nil.
func (g *groupRun) templateFor(zone string) *Template {
	if len(g.templates) == 0 {
		return nil
	}
	return &g.templates[max(0, slices.IndexFunc(g.templates, func(t Template) bool { return t.Zone == zone }))]
}

// zoneLoad counts a group's nodes in each zone, to guess where the cloud puts the next.
type zoneLoad map[string]int

// emptiest returns the template of the zone with the fewest nodes: clouds keep zones level.
func (l zoneLoad) emptiest(templates []Template) *Template {
	best := &templates[0]
	for i := range templates {
		if l[templates[i].Zone] < l[best.Zone] {
			best = &templates[i]
		}
	}
	return best
}
