package hpa_test

import (
	"testing"

	"github.com/tandem/tandem/hpa"
)

func cpuStatus(current string) string {
	return "\ncurrentMetrics: [{type: Resource, resource: {name: cpu, current: " + current + "}}]"
}

func queueStatus(current string) string {
	return "\ncurrentMetrics: [{type: External, external: {metric: {name: queue}, current: " + current + "}}]"
}

func (s *scene) withoutPods() *scene {
	s.Target.Pods, s.Target.AssumedReady = nil, s.Target.Replicas
	return s
}

func TestStatusStandsInForMetrics(t *testing.T) {
	cpu := func(ready, pending int32) *scene { return newScene(t, 0, on(cpuAt60)).running(ready, pending) }
	queue := func(replicas int32) *scene { return newScene(t, replicas, on(queueEach30), "minReplicas: 0") }
	const spike, asleep = "{averageUtilization: 600}", `conditions: [{type: ScaledToZero, status: "True"}]`
	for name, c := range map[string]struct {
		scene *scene
		want  int32
	}{
		"dump":                    {cpu(4, 0).withStatus("currentReplicas: 4" + cpuStatus(spike)), 40},
		"no pods listed":          {cpu(4, 0).withoutPods().withStatus(cpuStatus(spike)), 40},
		"pods pending":            {cpu(4, 12).withStatus("currentReplicas: 16" + cpuStatus(spike)), 40},
		"pods added since":        {cpu(8, 0).withStatus("currentReplicas: 4" + cpuStatus(spike)), 40},
		"only an average value":   {cpu(4, 0).withoutPods().withStatus(cpuStatus("{averageValue: 3}")), 40},
		"adapter out of reach":    {cpu(4, 0).failing().withStatus(cpuStatus(spike)), 40},
		"queue":                   {queue(4).withStatus(queueStatus("{averageValue: 300}")), 40},
		"queue, replicas added":   {queue(8).withStatus("currentReplicas: 4" + queueStatus("{averageValue: 300}")), 40},
		"queue, average rounded":  {queue(7).withStatus(queueStatus("{averageValue: 171429m}")), 40},
		"queue at zero":           {queue(0).withStatus(asleep + queueStatus("{averageValue: 90, value: 90}")), 3},
		"division by zero":        {queue(0).withStatus(asleep + queueStatus("{averageValue: -9223372036854775808m}")), 0},
		"Value and no pods given": {newScene(t, 4, on(queueAt30)).withoutPods().withStatus(queueStatus("{value: 90}")), 12},
	} {
		d := c.scene.watch()
		expectEqual(t, name+": halt", d.Halt, "")
		expectEqual(t, name+": recommended", d.Recommended, c.want)
	}
}

func TestStatusIsNotUsedWhereItWouldMislead(t *testing.T) {
	const spike = "{averageUtilization: 600}"
	newScene(t, 4, on(cpuAt60)).withStatus(cpuStatus(spike)).using(300).expect(4)
	newScene(t, 4, on(cpuAt60)).driven().withStatus(cpuStatus(spike)).failing().expectHalt(hpa.HaltNoMetrics)
	newScene(t, 4, on(queueEach30)).withStatus(cpuStatus(spike)).expectHalt(hpa.HaltNoMetrics)
	newScene(t, 4, on(cpuAt60)).withStatus(cpuStatus("{averageUtilization: -5}")).expectHalt(hpa.HaltNoMetrics)
}
