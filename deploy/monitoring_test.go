package deploy_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

// The promised metrics are tested against what the controller serves.
func TestDashboardAndAlertsNameOnlyPromisedMetricsAndLabels(t *testing.T) {
	promised := strings.Fields(string(read(t, "../internal/testing/promises/testdata/metrics.txt")))
	series := regexp.MustCompile(`\b((?:tandem|cluster_autoscaler)_\w+)(?:\{([^}]*)\})?`)
	label := regexp.MustCompile(`(\w+)!?=`)
	for _, path := range []string{"chart/monitoring/alerts.yaml", "chart/monitoring/dashboard.json"} {
		used := series.FindAllStringSubmatch(string(read(t, path)), -1)
		if len(used) < 10 {
			t.Errorf("%s: found only %d metrics", path, len(used))
		}
		for _, use := range used {
			name := strings.TrimSuffix(use[1], "_bucket")
			names := []string{name}
			for _, matcher := range label.FindAllStringSubmatch(use[2], -1) {
				if matcher[1] != "job" {
					names = append(names, name+"{"+matcher[1]+"}")
				}
			}
			for _, name := range names {
				if !slices.Contains(promised, name) {
					t.Errorf("%s names %s, which Tandem does not serve", path, name)
				}
			}
		}
	}
}
