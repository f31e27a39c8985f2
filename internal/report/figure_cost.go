package report

import (
	"cmp"
	"slices"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/words"
)

// costFigure is a stacked bar for each group, the costliest first.
type costFigure struct {
	Title  string
	Legend []key
	Bars   []costBar
	// InOrder keeps the bars as they are given.
	InOrder bool
}

// key pairs a colour's CSS class with its meaning.
type key struct{ Class, Label string }

type costBar struct {
	Name, Label string
	// Parts are amounts, one for each key of the legend, until scaled makes them percentages.
	Parts []float64
}

func planCosts(p *plan.Plan) *costFigure {
	added, removed := map[string]int{}, map[string]int{}
	for _, up := range p.ScaleUps {
		added[up.NodeGroup] += up.Add
	}
	for _, r := range p.Replacements {
		for _, addition := range r.Add {
			added[addition.NodeGroup] += addition.Add
		}
	}
	for _, down := range p.Removals() {
		removed[down.NodeGroup]++
	}
	f := newCostFigure(p.Cost.Priced, key{"running", "stays"}, key{"leaving", "removed"}, key{"pending", "added"})
	for _, g := range p.NodeGroups {
		unit, write := costUnit(p.Cost.Priced, g.HourlyCost)
		stays, goes, comes := unit*float64(max(g.TargetSize-removed[g.Name], 0)), unit*float64(removed[g.Name]), unit*float64(added[g.Name])
		label := write(stays + goes)
		if goes+comes > 0 {
			label += " → " + write(stays+comes)
		}
		f.Bars = append(f.Bars, costBar{Name: g.Name, Label: label, Parts: []float64{stays, goes, comes}})
	}
	return f.scaled()
}

func capacityCosts(r *plan.CapacityReport) *costFigure {
	f := newCostFigure(r.Cost.Priced, key{"running", "at peak"}, key{"forecast", "spare, to survive the loss"})
	for _, g := range r.NodeGroups {
		unit, write := costUnit(r.Cost.Priced, g.HourlyCost)
		peak, spare := unit*float64(g.NodesAtPeak), unit*float64(max(g.NodesToSurvive-g.NodesAtPeak, 0))
		f.Bars = append(f.Bars, costBar{Name: g.Name, Label: write(peak + spare), Parts: []float64{peak, spare}})
	}
	return f.scaled()
}

func newCostFigure(priced bool, legend ...key) *costFigure {
	if priced {
		return &costFigure{Title: "Cost by group", Legend: legend}
	}
	return &costFigure{Title: "Nodes by group", Legend: legend}
}

// costUnit gives one node's weight in a bar, and how to write a bar's length.
func costUnit(priced bool, price float64) (float64, func(float64) string) {
	if priced {
		return price, hourly
	}
	return 1, func(nodes float64) string { return words.Whole(int(nodes)) }
}

// scaled drops the empty bars and makes the longest 100. It returns nil if none is left.
func (f *costFigure) scaled() *costFigure {
	length := func(b costBar) float64 { return sum(b.Parts, func(part float64) float64 { return part }) }
	f.Bars = slices.DeleteFunc(f.Bars, func(b costBar) bool { return length(b) <= 0 })
	if len(f.Bars) == 0 {
		return nil
	}
	if !f.InOrder {
		slices.SortStableFunc(f.Bars, func(a, b costBar) int { return cmp.Compare(length(b), length(a)) })
	}
	longest := slices.Max(each(f.Bars, length))
	for i, b := range f.Bars {
		f.Bars[i].Parts = each(b.Parts, func(part float64) float64 { return share(part, longest) })
	}
	return f
}
