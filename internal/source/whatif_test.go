package source_test

import (
	"testing"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/source"
)

func spikeWith(t *testing.T, edits source.WhatIf) *cluster.State {
	t.Helper()
	return load(t, source.Request{Paths: []string{spike}, WhatIf: edits})
}

func replicas(t *testing.T, text string) source.WhatIf {
	t.Helper()
	edit, err := source.ParseReplicaEdit(text)
	must(t, err)
	return source.WhatIf{Replicas: []source.ReplicaEdit{edit}}
}

func metric(t *testing.T, text string) source.WhatIf {
	t.Helper()
	edit, err := source.ParseMetricEdit(text)
	must(t, err)
	return source.WhatIf{Metrics: []source.MetricEdit{edit}}
}

func TestSettingReplicas(t *testing.T) {
	for _, text := range []string{"web=30", "shop/web=30", "deploy/web=30", "Deployment/shop/web=30"} {
		equal(t, text, 30, *spikeWith(t, replicas(t, text)).Deployments[0].Spec.Replicas)
	}
	fewer := spikeWith(t, replicas(t, "web=1"))
	equal(t, "pods", []string{"log-agent-b2r8j", "log-agent-w4s6l", "web-7d9f-4kx2p"}, names(fewer.Pods))
	equal(t, "the ReplicaSet's replicas", 1, *fewer.ReplicaSets[0].Spec.Replicas)
}

func TestEditsKnowThePodsThatNameNoOwner(t *testing.T) {
	labelled := func(name, app string) string {
		return "{apiVersion: v1, kind: Pod, metadata: {name: " + name + ", namespace: shop, labels: {app: " + app + "}}, spec: {nodeName: host, containers: [{name: app}]}}"
	}
	request := stdin(web, webWith("Deployment", "DaemonSet", "web", "agent"), node("host", ""), labelled("agent-1", "agent"), labelled("web-1", "web"), labelled("web-2", "web"))
	request.WhatIf = replicas(t, "web=1")
	request.WhatIf.RemoveNodes = []string{"host"}
	equal(t, "pods", []string{"web-1"}, names(load(t, request).Pods))
}

func TestSettingAMetric(t *testing.T) {
	const key = "HorizontalPodAutoscaler/shop/web"
	equal(t, "percentage", 240, *spikeWith(t, metric(t, "shop/web:cpu=240%")).Readings[key][0].Current.AverageUtilization)
	equal(t, "amount", "900m", spikeWith(t, metric(t, "cpu=900m")).Readings[key][0].Current.AverageValue.String())
}

func TestRemovingANodeLeavesItsPodsWaiting(t *testing.T) {
	state := spikeWith(t, source.WhatIf{RemoveNodes: []string{"ip-10-0-1-7"}})
	places := map[string]string{}
	for _, pod := range state.Pods {
		places[pod.Name] = pod.Spec.NodeName
	}
	const left = "ip-10-0-2-9"
	equal(t, "pods", map[string]string{"log-agent-w4s6l": left, "web-7d9f-4kx2p": "", "web-7d9f-9qzmw": "", "web-7d9f-h6t8c": left, "web-7d9f-v5n7d": left}, places)
	equal(t, "nodes and CSINodes", []string{left, left}, append(names(state.Nodes), names(state.CSINodes)...))
	group := state.NodeGroups[0]
	equal(t, "target, members and notices", []int{0, 0, 0}, []int{group.TargetSize, len(group.Members), len(group.Notices)})
}

func TestTheLoadOfLostPodsFallsOnTheRest(t *testing.T) {
	const key = "HorizontalPodAutoscaler/shop/web"
	var total int64
	for _, sample := range spikeWith(t, source.WhatIf{RemoveZones: []string{"a"}}).Readings[key][0].Pods {
		total += sample.Milli
	}
	equal(t, "cpu in use", 6000, total)

	edits := metric(t, "cpu=100%")
	edits.Replicas = replicas(t, "web=1").Replicas
	equal(t, "utilization of one pod in place of four", 400, *spikeWith(t, edits).Readings[key][0].Current.AverageUtilization)
}

func TestAGroupKnowsItsNodesAfterLosingTheLast(t *testing.T) {
	request := stdin(node("n", "pool: a"), nodeGroup("g", "maxSize: 3, nodeSelector: {}"))
	request.WhatIf.RemoveNodes = []string{"n"}
	equal(t, "cpu", "4", load(t, request).NodeGroups[0].Template.Node.Status.Allocatable.Cpu().String())
}

func TestRemovingAZoneClosesItsGroups(t *testing.T) {
	state := spikeWith(t, source.WhatIf{RemoveZones: []string{"a"}})
	closed := map[string]bool{}
	for _, group := range state.NodeGroups {
		closed[group.ID] = len(group.Notices) == 1 && group.Notices[0].BlocksScaleUp
	}
	equal(t, "closed", map[string]bool{"general-a": true, "general-b": false, "memory-a": true}, closed)
	equal(t, "nodes", []string{"ip-10-0-2-9"}, names(state.Nodes))
}

func TestAnEditThatMissesNamesTheChoices(t *testing.T) {
	for want, edits := range map[string]source.WhatIf{
		"statefulset/shop/search":   replicas(t, "wbe=3"),
		"shop/web:cpu":              metric(t, "queue=3"),
		`node "x": the input has`:   {RemoveNodes: []string{"x"}},
		"in it; the input has a, b": {RemoveZones: []string{"c"}},
	} {
		_, err := source.Load(t.Context(), source.Request{Paths: []string{spike}, WhatIf: edits})
		failsWith(t, err, want)
	}
	request := stdin(web, webWith("shop", "blog"))
	request.WhatIf = replicas(t, "web=1")
	_, err := source.Load(t.Context(), request)
	failsWith(t, err, "ambiguous", "deployment/blog/web")
}

func TestMalformedEditsAreRefused(t *testing.T) {
	for _, text := range []string{"web", "=3", "web=-1", "web=1.5", "a/b/c=1", "web=2000000"} {
		if _, err := source.ParseReplicaEdit(text); err == nil {
			t.Errorf("replicas %q was accepted", text)
		}
	}
	for _, text := range []string{"cpu", "web:=3", "cpu=-1", "cpu=%", "cpu=1e999999999", "cpu=9999999999%"} {
		if _, err := source.ParseMetricEdit(text); err == nil {
			t.Errorf("metric %q was accepted", text)
		}
	}
}
