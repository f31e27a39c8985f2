package source_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/prices"
	"github.com/tandem/tandem/internal/source"
)

func machine(name, instanceType, zone, labels string) string {
	return node(name, fmt.Sprintf("node.kubernetes.io/instance-type: %s, topology.kubernetes.io/zone: %s, %s", instanceType, zone, labels))
}

func membersOf(state *cluster.State) map[string]string {
	members := map[string]string{}
	for _, group := range state.NodeGroups {
		members[group.ID] = strings.Join(group.Members, " ")
	}
	return members
}

func codesOf(findings []plan.Finding) []plan.FindingCode {
	var codes []plan.FindingCode
	for _, finding := range findings {
		codes = append(codes, finding.Code)
	}
	return codes
}

func TestGroupsAreInferredFromEachProvisionersLabel(t *testing.T) {
	request := stdin(
		machine("e1", "m", "a", "eks.amazonaws.com/nodegroup: eks"), machine("e2", "m", "b", "eks.amazonaws.com/nodegroup: eks"),
		machine("c1", "m", "a", "alpha.eksctl.io/nodegroup-name: ctl"), machine("c2", "xl", "a", "alpha.eksctl.io/nodegroup-name: ctl"),
		machine("k1", "m", "a", "karpenter.sh/nodepool: k"), machine("k2", "m", "a", "karpenter.sh/nodepool: k, karpenter.sh/capacity-type: spot"),
		machine("g1", "m", "a", "cloud.google.com/gke-nodepool: gke"), machine("g2", "m", "b", "cloud.google.com/gke-nodepool: gke"),
		machine("a1", "m", "a", "kubernetes.azure.com/agentpool: aks"), machine("o1", "m", "a", "kops.k8s.io/instancegroup: kops"),
		machine("p1", "m", "a", ""), node("p2", ""), strings.Replace(node("p3", ""), "status:", "spec: {taints: [{key: db, effect: NoSchedule}]}, status:", 1),
		machine("control", "m", "a", "node-role.kubernetes.io/control-plane: ''"), machine("fargate", "m", "a", "eks.amazonaws.com/compute-type: fargate"))
	request.Infer = source.InferIfNoGroups
	state := load(t, request)
	equal(t, "groups", map[string]string{
		"eks": "e1 e2", "ctl/m": "c1", "ctl/xl": "c2", "k": "k1", "k/spot": "k2", "gke/a": "g1", "gke/b": "g2", "aks": "a1", "kops": "o1",
		"m/a": "p1", "4cpu-8Gi": "p2", "4cpu-8Gi/db": "p3",
	}, membersOf(state))
	equal(t, "findings", []plan.FindingCode{plan.InferredNodeGroups}, codesOf(state.Findings))
}

func TestDeclaredGroupsKeepTheirNodes(t *testing.T) {
	for inference, want := range map[source.Inference]map[string]string{
		source.InferNever: {"g": "n1"}, source.InferIfNoGroups: {"g": "n1"}, source.InferAlways: {"g": "n1", "m/b": "n2"},
	} {
		request := stdin(machine("n1", "m", "a", "pool: g"), machine("n2", "m", "b", ""), nodeGroup("g", "maxSize: 3, nodeSelector: {matchLabels: {pool: g}}"))
		request.Infer = inference
		equal(t, "groups", want, membersOf(load(t, request)))
	}
}

func TestAPriceFileBeatsOtherPricesAndItsGapsAreNamed(t *testing.T) {
	group := func(name, more string) string {
		return nodeGroup(name, "maxSize: 3, nodeSelector: {matchLabels: {pool: "+name+"}}, "+more)
	}
	const spot = "eks.amazonaws.com/capacityType: SPOT"
	request := stdin(machine("n1", "m", "a", "pool: named"), group("named", ""),
		machine("n2", "m", "a", "pool: mixed"), machine("n3", "m", "a", "pool: mixed, "+spot), group("mixed", "hourlyPrice: 9"),
		group("empty", "template: {labels: {node.kubernetes.io/instance-type: xl}, allocatable: {cpu: 8, memory: 8Gi}}"),
		machine("n4", "xl", "a", "pool: unknown, "+spot), group("unknown", ""))
	request.Prices = prices.File{Groups: map[string]float64{"named": 5, "typo": 1}, OnDemand: map[string]float64{"m": 1, "xl": 2}, Spot: map[string]float64{"m": 0.5}}
	state, got := load(t, request), map[string]float64{}
	for _, group := range state.NodeGroups {
		if group.HourlyPrice != nil {
			got[group.ID] = *group.HourlyPrice
		}
	}
	equal(t, "prices", map[string]float64{"named": 5, "mixed": 0.75, "empty": 2}, got)
	gaps := source.Gaps(state, request.Prices)
	equal(t, "gaps", []plan.FindingCode{plan.NoPrices, plan.UnusedPrice}, codesOf(gaps))
	equal(t, "the unpriced group is named", true, strings.Contains(gaps[0].Message, "for unknown (spot xl),"))
	equal(t, "gaps without groups", []plan.FindingCode{plan.NoNodeGroups}, codesOf(source.Gaps(&cluster.State{}, prices.File{})))
}

func TestSkippedKindsAreCountedAndImpossibleOnesWarnedOf(t *testing.T) {
	for object, remedy := range map[string]string{
		"apps/v1, kind: Deploymnet":                                    "did you mean Deployment, of apps/v1?",
		"app/v1, kind: StatefulSets":                                   "did you mean StatefulSet, of apps/v1?",
		"v1, kind: Ingress":                                            "correct its kind or apiVersion",
		"autoscaling.k8s.io/v1, kind: VerticalPodAutoscaller":          "did you mean VerticalPodAutoscaler",
		"v1, kind: Secret":                                             "",
		"networking.k8s.io/v1, kind: Ingress":                          "",
		"monitoring.coreos.com/v1, kind: Prometheus":                   "",
		"example.com/v1, kind: Deployments":                            "",
		"autoscaling.k8s.io/v1, kind: VerticalPodAutoscalerCheckpoint": "",
	} {
		document := "{apiVersion: " + object + "}"
		input, err := source.Load(t.Context(), stdin(document, web, document))
		must(t, err)
		version, kind, _ := strings.Cut(object, ", kind: ")
		want := []plan.SkippedKind{{APIVersion: version, Kind: kind, Count: 2}}
		equal(t, "skipped", want, input.State.Skipped)
		if findings := input.State.Findings; (remedy == "") != (len(findings) == 0) || remedy != "" && !strings.HasPrefix(findings[0].Remedy, remedy) {
			t.Errorf("%s: got %v, want the remedy %q", object, findings, remedy)
		}
		var saved bytes.Buffer
		must(t, source.WriteSnapshot(&saved, input))
		equal(t, "skipped, by way of a snapshot", want, load(t, stdin(saved.String())).Skipped)
	}
}
