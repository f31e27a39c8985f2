package main

import (
	"fmt"
	"slices"
	"strings"
)

type measure struct{ name, layout string }

func (m measure) format(value float64) string { return fmt.Sprintf(m.layout, value) }

type row struct {
	workload string
	measure  measure
	samples  map[program][]float64
}

// table keeps its rows in the order of their first samples.
type table struct{ rows []*row }

func (t *table) row(workload string, m measure) *row {
	if i := slices.IndexFunc(t.rows, func(r *row) bool { return r.workload == workload && r.measure == m }); i >= 0 {
		return t.rows[i]
	}
	t.rows = append(t.rows, &row{workload, m, map[program][]float64{}})
	return t.rows[len(t.rows)-1]
}

func (t *table) add(workload string, m measure, p program, value float64) {
	r := t.row(workload, m)
	r.samples[p] = append(r.samples[p], value)
}

// addMeans adds, for each measure of these workloads, the mean of their medians.
func (t *table) addMeans(name string, workloads []string) {
	for _, r := range slices.Clone(t.rows) {
		if !slices.Contains(workloads, r.workload) {
			continue
		}
		means := t.row(name, r.measure).samples
		for p, samples := range r.samples {
			if means[p] == nil {
				means[p] = []float64{0}
			}
			means[p][0] += median(samples) / float64(len(workloads))
		}
	}
}

func (t *table) markdown(programs []program) string {
	header := []string{"Workload", "Measure"}
	for _, p := range programs {
		header = append(header, p.name)
	}
	if hasRatio(programs) {
		header = append(header, tandem+" over "+clusterAutoscaler)
	}
	lines := [][]string{header, slices.Repeat([]string{"---"}, len(header))}
	for _, r := range t.rows {
		lines = append(lines, r.cells(programs))
	}
	var out strings.Builder
	for _, cells := range lines {
		fmt.Fprintf(&out, "| %s |\n", strings.Join(cells, " | "))
	}
	return out.String()
}

func (r *row) cells(programs []program) []string {
	cells := []string{r.workload, r.measure.name}
	medians := map[string]float64{}
	for _, p := range programs {
		cell := ""
		if samples := r.samples[p]; len(samples) > 0 {
			medians[p.name] = median(samples)
			cell = r.measure.format(medians[p.name])
		}
		cells = append(cells, cell)
	}
	if hasRatio(programs) {
		cells = append(cells, ratio(medians[tandem], medians[clusterAutoscaler]))
	}
	return cells
}

func hasRatio(programs []program) bool {
	has := func(name string) bool {
		return slices.ContainsFunc(programs, func(p program) bool { return p.name == name })
	}
	return has(tandem) && has(clusterAutoscaler)
}

func ratio(own, peer float64) string {
	switch {
	case peer == 0:
		return ""
	case own > 0 && own <= peer/4:
		return fmt.Sprintf("1/%.1f", peer/own)
	default:
		return fmt.Sprintf("%.2f", own/peer)
	}
}

func median(samples []float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
