package grow

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/provision"
	"github.com/tandem/tandem/internal/words"
	"github.com/tandem/tandem/nodegroups"
	"github.com/tandem/tandem/simulator"
)

// quotaLimits returns a limit for each resource of each valid CapacityQuota, with these nodes counted.
func quotaLimits(state *cluster.State, groups []nodegroups.Group, nodes []*corev1.Node, config Config) []provision.Limit {
	if !config.CapacityQuotas {
		return nil
	}
	if slices.Contains(state.Unread, cluster.KindCapacityQuota) {
		return []provision.Limit{{Use: func(*corev1.Node) int64 { return 1 }, Reason: func(int64) plan.Reason {
			return plan.Reason{
				Check: plan.CheckCapacityQuota, Message: "the CapacityQuotas cannot be read, so any new node might break one",
				Remedy: "let Tandem list and watch capacityquotas, or drop --capacity-quotas-enabled",
			}
		}}}
	}
	undecided := undecidedZones(groups)
	var all []provision.Limit
	for _, quota := range state.CapacityQuotas {
		selects, err := quota.Nodes()
		if err != nil {
			continue // quotaFindings reports it.
		}
		for _, name := range quota.Limited() {
			limit := quotaLimit(quota, name)
			limit.Use = func(node *corev1.Node) int64 {
				if selects(node) || slices.ContainsFunc(undecided[node], func(t nodegroups.Template) bool { return selects(t.Node) }) {
					return cluster.QuotaUse(node, name, state.GPULabel)
				}
				return 0
			}
			for _, node := range nodes {
				limit.Used += limit.Use(node)
			}
			all = append(all, limit)
		}
	}
	return all
}

// undecidedZones gives each node whose zone the cloud has yet to choose all that it may turn out to be.
func undecidedZones(groups []nodegroups.Group) map[*corev1.Node][]nodegroups.Template {
	undecided := map[*corev1.Node][]nodegroups.Template{}
	for _, group := range groups {
		for _, template := range group.Templates {
			undecided[template.Node] = group.Templates
		}
		for _, arrival := range group.Arriving {
			if arrival.ZoneGuessed {
				undecided[arrival.Node] = group.Templates
			}
		}
	}
	return undecided
}

func quotaLimit(quota *cluster.CapacityQuota, name corev1.ResourceName) provision.Limit {
	format := func(n int64) string {
		switch name {
		case cluster.ResourceNodes:
			return words.Count(n, "node")
		case corev1.ResourceCPU:
			return words.Count(n, "core")
		}
		return simulator.FormatAmount(name, n) + " " + string(name)
	}
	most := new(quota.Spec.Limits.Resources[name]).Value()
	return provision.Limit{Max: most, Reason: func(used int64) plan.Reason {
		return plan.Reason{
			Check:   plan.CheckCapacityQuota,
			Message: fmt.Sprintf("CapacityQuota %s allows %s, and its nodes would already have %s", quota.Name, format(most), format(used)),
			Remedy:  fmt.Sprintf("raise %s in CapacityQuota %s", name, quota.Name),
		}
	}}
}

// quotaFindings names the quotas that bind nothing.
func quotaFindings(state *cluster.State, groups []nodegroups.Group, config Config) (findings []plan.Finding) {
	for _, quota := range state.CapacityQuotas {
		if _, err := quota.Nodes(); !config.CapacityQuotas {
			findings = append(findings, plan.Finding{
				Code: plan.CapacityQuotaIgnored, Severity: plan.SeverityInfo, Object: quota.Name,
				Message: "this CapacityQuota limits nothing, since quotas are switched off", Remedy: "set --capacity-quotas-enabled",
			})
		} else if err != nil {
			findings = append(findings, plan.Finding{
				Code: plan.CapacityQuotaInvalid, Severity: plan.SeverityWarning, Object: quota.Name,
				Message: "this CapacityQuota limits nothing: " + err.Error(), Remedy: "correct it",
			})
		} else if name := unknownLimit(quota, state, groups); name != "" {
			findings = append(findings, plan.Finding{
				Code: plan.CapacityQuotaInvalid, Severity: plan.SeverityWarning, Object: quota.Name,
				Message: fmt.Sprintf("its limit on %q binds nothing, since no node or group has a resource or GPU type of that name", name),
				Remedy:  "correct it; the usual ones are nodes, cpu and memory",
			})
		}
	}
	return findings
}

// unknownLimit returns a name that is likely misspelt. An extended resource may rightly be limited before any node has it.
func unknownLimit(quota *cluster.CapacityQuota, state *cluster.State, groups []nodegroups.Group) corev1.ResourceName {
	for _, name := range quota.Limited() {
		has := func(node *corev1.Node) bool { return cluster.QuotaUse(node, name, state.GPULabel) > 0 }
		offers := func(group nodegroups.Group) bool {
			return slices.ContainsFunc(group.Templates, func(t nodegroups.Template) bool { return has(t.Node) })
		}
		if len(groups) > 0 && !strings.Contains(string(name), "/") && !slices.ContainsFunc(groups, offers) && !slices.ContainsFunc(state.Nodes, has) {
			return name
		}
	}
	return ""
}
