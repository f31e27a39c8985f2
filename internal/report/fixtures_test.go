package report

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"github.com/tandem/tandem/internal/plan"
)

const gi = 1 << 30

func noon() time.Time { return time.Date(2026, 3, 6, 12, 0, 0, 0, time.UTC) }

func render[R Report](t testing.TB, report R, options Options) string {
	t.Helper()
	var out bytes.Buffer
	if err := Write(&out, report, options); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func filledNode(name, group string, state plan.NodeState, running, pending, forecast int64) plan.Node {
	return plan.Node{Name: name, NodeGroup: group, Zone: "a", State: state, Fill: []plan.Fill{
		{Resource: "cpu", Allocatable: 3920, Running: running * 39, Pending: pending * 39, Forecast: forecast * 39},
		{Resource: "memory", Allocatable: 14 * gi, Running: running * gi / 10, Pending: pending * gi / 10, Forecast: forecast * gi / 10},
		{Resource: "attach/ebs.csi.aws.com", Allocatable: 25, Running: running / 10, Pending: pending / 10},
	}}
}

// busyPlan has something in every section.
func busyPlan() *plan.Plan {
	tooBig := plan.Reason{Check: "NodeResourcesFit", Message: "needs 6 cpu; a new node has 3720m free", Remedy: "request at most 3720m cpu"}
	inGroup := func(r plan.Reason, group string) plan.Reason { r.NodeGroup = group; return r }
	p := &plan.Plan{
		APIVersion: plan.APIVersion, Kind: plan.KindPlan, Time: noon(),
		Workloads: []plan.Workload{
			{Namespace: "shop", Kind: "Deployment", Name: "cart", CurrentReplicas: 2, RecommendedReplicas: 2, DesiredReplicas: 2, PlannedReplicas: 2, Why: "cpu at 58% of request, target 60%"},
			{Namespace: "shop", Kind: "Deployment", Name: "web", CurrentReplicas: 4, RecommendedReplicas: 40, DesiredReplicas: 8, PlannedReplicas: 16,
				Why: "cpu at 600% of request, target 60%", PodRequests: "700m cpu, 1Gi memory", SizedBy: "web"},
		},
		ScaleUps: []plan.ScaleUp{{NodeGroup: "general-a", From: 3, Add: 2, ForForecast: 1, HourlyCost: 0.384}},
		Unplaced: []plan.Unplaced{
			{Pod: "shop/trainer-0", Owner: "StatefulSet/trainer", Reasons: []plan.Reason{inGroup(tooBig, "general-a"), inGroup(tooBig, "general-b")}},
			{Pod: "shop/trainer-1", Owner: "StatefulSet/trainer", Reasons: []plan.Reason{inGroup(tooBig, "general-a"), inGroup(tooBig, "general-b")}},
		},
		ScaleDowns: []plan.ScaleDown{{Node: "b-1", NodeGroup: "general-b", After: plan.Duration(10 * time.Minute), Cause: plan.CauseUnderutilized,
			Utilization: 0.1, HourlyCost: 0.192, Moves: []plan.Move{{Pod: "shop/cart-1", Node: "b-2"}}}},
		KeptNodes: []plan.KeptNode{{Node: "b-2", NodeGroup: "general-b", Utilization: 0.2, HourlyCost: 0.192, Reasons: []plan.Reason{
			{Check: "PodDisruptionBudget", Message: "shop/db allows no eviction", Remedy: "lower its minAvailable"},
			{Check: "LocalStorage", Message: "shop/cache-0 keeps data in an emptyDir"},
		}}},
		Repairs:  []plan.Repair{{NodeGroup: "spot", Action: plan.RepairDeleteFailed, Count: 2, Message: "the cloud has no capacity"}},
		Cost:     plan.Cost{AddedHourly: 0.384, LowerBoundHourly: 0.35, RemovedHourly: 0.192, CurrentHourly: 0.96, Priced: true},
		Findings: []plan.Finding{{Code: plan.HPAVPAConflict, Severity: plan.SeverityWarning, Object: "shop/web", Message: "both act on cpu", Remedy: "set utilizationBase: Template"}},
		Health:   plan.Health{Healthy: true},
		NodeGroups: []plan.NodeGroup{
			{Name: "general-a", MaxSize: 20, TargetSize: 3, HourlyCost: 0.192, Arriving: []plan.Arrival{
				{Node: "a-3", WaitingFor: "the node to register", Since: noon().Add(-40 * time.Second), Deadline: noon().Add(860 * time.Second)},
			}},
			{Name: "general-b", MaxSize: 20, TargetSize: 2, HourlyCost: 0.192},
			{Name: "spot", MaxSize: 20, HourlyCost: 0.06, Backoff: &plan.Backoff{Until: noon().Add(5 * time.Minute), Code: "InsufficientInstanceCapacity", Message: "no m5.xlarge in a"}},
		},
		Nodes: []plan.Node{
			filledNode("a-1", "general-a", plan.NodePresent, 90, 0, 0), filledNode("a-2", "general-a", plan.NodePresent, 70, 20, 0),
			filledNode("a-3", "general-a", plan.NodeArriving, 5, 60, 0),
			filledNode("general-a-new-1", "general-a", plan.NodeNew, 5, 20, 70), filledNode("general-a-new-2", "general-a", plan.NodeNew, 5, 0, 70),
			filledNode("b-1", "general-b", plan.NodePresent, 10, 0, 0), filledNode("b-2", "general-b", plan.NodePresent, 20, 0, 0),
		},
	}
	for i := range 12 {
		origin := plan.OriginForecast
		if i < 5 {
			origin = plan.OriginPending
		}
		p.Placements = append(p.Placements, plan.Placement{
			Pod: fmt.Sprintf("shop/web-%d", i), Owner: "Deployment/web", NodeGroup: "general-a", Origin: origin, Arriving: 0 < i && i < 4, New: i >= 4,
		})
	}
	return p
}

// hugePlan has 5,000 nodes and 20,000 pods, and no two reasons read the same.
func hugePlan() *plan.Plan {
	p := busyPlan()
	for i := range int64(5000) {
		name, group := fmt.Sprintf("node-%04d", i), fmt.Sprintf("pool-%d", i%5)
		p.Nodes = append(p.Nodes, filledNode(name, group, plan.NodePresent, i*37%60, i*13%30, i%11))
		p.Workloads = append(p.Workloads, plan.Workload{Namespace: "team", Kind: "Deployment", Name: name, CurrentReplicas: 1, DesiredReplicas: 2, PlannedReplicas: 2})
		p.Findings = append(p.Findings, plan.Finding{Code: plan.MissingRequests, Severity: plan.SeverityWarning, Object: "team/" + name, Message: name + " requests no cpu"})
		if i%2 == 0 {
			p.ScaleDowns = append(p.ScaleDowns, plan.ScaleDown{Node: name, NodeGroup: group, Cause: plan.CauseEmpty, After: plan.Duration(i+1) * plan.Duration(time.Second)})
			continue
		}
		p.KeptNodes = append(p.KeptNodes, plan.KeptNode{Node: name, NodeGroup: group, Reasons: []plan.Reason{{Check: "LocalStorage", Message: "team/" + name + " has an emptyDir"}}})
	}
	for i := range 10_000 {
		pod, owner := fmt.Sprintf("team/job-%d-x", i), fmt.Sprintf("Job/job-%d", i)
		p.Placements = append(p.Placements, plan.Placement{Pod: pod, Owner: owner, Origin: plan.OriginPending})
		p.Unplaced = append(p.Unplaced, plan.Unplaced{Pod: pod + "y", Owner: owner, Reasons: []plan.Reason{
			{NodeGroup: "pool-0", Check: "NodeResourcesFit", Message: fmt.Sprintf("needs %dm cpu", 4000+i)},
		}})
	}
	return p
}

func capacityReport() *plan.CapacityReport {
	return &plan.CapacityReport{
		APIVersion: plan.APIVersion, Kind: plan.KindCapacityReport, Time: noon(), Survive: "node", WorstLoss: "one node of general-a",
		Workloads: []plan.Workload{{Namespace: "shop", Kind: "Deployment", Name: "web", CurrentReplicas: 4, PlannedReplicas: 20, PodRequests: "700m cpu"}},
		NodeGroups: []plan.GroupCapacity{{
			Name: "general-a", MaxSize: 5, NodesNow: 1, NodesAtPeak: 5, NodesToSurvive: 6, HourlyCost: 0.192, BindsFirst: "cpu",
			Resources: []plan.ResourceCapacity{
				{Resource: "cpu", UsablePerNode: 3000, Usable: 15000, Requested: 14000, Stranded: 1000, LargestPod: 200},
				{Resource: "memory", UsablePerNode: 14 * gi, Usable: 70 * gi, Requested: 20 * gi, Stranded: 50 * gi, LargestPod: 10 * gi},
			},
		}},
		Nodes: []plan.Node{filledNode("general-a-new-1", "general-a", plan.NodeNew, 14, 80, 0)},
		Cost:  plan.CapacityCost{NowHourly: 0.192, AtPeakHourly: 0.96, ToSurviveHourly: 1.152, Priced: true},
	}
}

func replayReport() *plan.ReplayReport {
	run := func(lag int) []plan.ReplaySample {
		var samples []plan.ReplaySample
		for minute := range 60 {
			ready := min(max(4, (minute-10-lag)*6), 40)
			samples = append(samples, plan.ReplaySample{
				At: plan.Duration(time.Duration(minute) * time.Minute), Load: float64(40 + 360*min(minute/10, 1)), ReadyReplicas: ready, Nodes: ready / 4,
			})
		}
		return samples
	}
	return &plan.ReplayReport{
		APIVersion: plan.APIVersion, Kind: plan.KindReplayReport, Trace: "sale.csv", Workload: "shop/web", Duration: plan.Duration(time.Hour), Priced: true,
		WithForecast:    plan.ReplayRun{PendingPodSeconds: 1200, TimeUnderCapacity: plan.Duration(4 * time.Minute), NodeHours: 8.5, Cost: 1.632, PeakNodes: 10, Samples: run(0)},
		WithoutForecast: plan.ReplayRun{PendingPodSeconds: 4800, TimeUnderCapacity: plan.Duration(8 * time.Minute), NodeHours: 8, Cost: 1.536, PeakNodes: 10, Samples: run(4)},
		Events:          []plan.ReplayEvent{{At: plan.Duration(30 * time.Minute), Message: "zone b fails"}},
	}
}

func explanation() *plan.Explanation {
	return &plan.Explanation{
		APIVersion: plan.APIVersion, Kind: plan.KindExplanation, Subject: "pod/shop/trainer-0", Answer: "shop/trainer-0 fits no node.",
		Checks: []plan.CheckResult{{Check: "NodeResourcesFit", Message: "4 nodes lack cpu"}},
		Groups: []plan.GroupVerdict{{
			NodeGroup: "general-a", Zone: "a",
			Checks:   []plan.CheckResult{{Check: "NodeResourcesFit", Message: "needs 6 cpu; a new node has 3720m free"}, {Check: "TaintToleration", Passed: true}},
			Template: []plan.TemplateValue{{Field: "allocatable/cpu", Value: "3920m", Origin: "3 members agree"}},
		}},
		Remedies: []string{"request at most 3720m cpu"},
	}
}
