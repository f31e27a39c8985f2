package telemetry

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/internal/plan"
)

// document has the field names of Cluster Autoscaler's status, which tools parse.
type document struct {
	Time        string     `json:"time"`
	Status      string     `json:"autoscalerStatus"`
	Message     string     `json:"message,omitempty"`
	ClusterWide *subject   `json:"clusterWide,omitempty"`
	NodeGroups  []*subject `json:"nodeGroups,omitempty"`
}

// subject is a node group, or with no name the whole cluster.
type subject struct {
	Name      string    `json:"name,omitempty"`
	Health    health    `json:"health"`
	ScaleUp   scaleUp   `json:"scaleUp"`
	ScaleDown scaleDown `json:"scaleDown"`
}

type condition struct {
	Status             string      `json:"status"`
	LastProbeTime      metav1.Time `json:"lastProbeTime"`
	LastTransitionTime metav1.Time `json:"lastTransitionTime"`
}

type health struct {
	condition
	NodeCounts          nodeCounts `json:"nodeCounts"`
	CloudProviderTarget *int       `json:"cloudProviderTarget,omitempty"`
	MinSize             *int       `json:"minSize,omitempty"`
	MaxSize             *int       `json:"maxSize,omitempty"`
}

type scaleUp struct {
	condition
	BackoffInfo *backoffInfo `json:"backoffInfo,omitempty"`
}

type backoffInfo struct {
	ErrorCode    string `json:"errorCode"`
	ErrorMessage string `json:"errorMessage"`
}

type scaleDown struct {
	condition
	Candidates int `json:"candidates"`
}

type nodeCounts struct {
	Registered struct {
		Total        int `json:"total"`
		Ready        int `json:"ready"`
		NotStarted   int `json:"notStarted"`
		Suspended    int `json:"suspended"`
		BeingDeleted int `json:"beingDeleted"`
		Unready      struct {
			Total           int `json:"total"`
			ResourceUnready int `json:"resourceUnready"`
		} `json:"unready"`
	} `json:"registered"`
	LongUnregistered int `json:"longUnregistered"`
	Unregistered     int `json:"unregistered"`
}

func describeHealth(healthy bool, counts plan.NodeCounts) health {
	h := health{condition: condition{Status: "Unhealthy"}}
	if healthy {
		h.Status = "Healthy"
	}
	h.NodeCounts.LongUnregistered, h.NodeCounts.Unregistered = counts.LongUnregistered, counts.Unregistered
	registered := &h.NodeCounts.Registered
	registered.Total = counts.Ready + counts.NotStarted + counts.Unready + counts.BeingDeleted + counts.Suspended
	registered.Suspended = counts.Suspended
	registered.Ready, registered.NotStarted = counts.Ready, counts.NotStarted
	registered.BeingDeleted, registered.Unready.Total = counts.BeingDeleted, counts.Unready
	return h
}

func describeScaleUp(growing bool) scaleUp {
	if growing {
		return scaleUp{condition: condition{Status: "InProgress"}}
	}
	return scaleUp{condition: condition{Status: "NoActivity"}}
}

func describeScaleDown(candidates int) scaleDown {
	if candidates > 0 {
		return scaleDown{condition{Status: "CandidatesPresent"}, candidates}
	}
	return scaleDown{condition: condition{Status: "NoCandidates"}}
}

func describe(p *plan.Plan) document {
	ordered, candidates := map[string]int{}, map[string]int{}
	for _, up := range p.ScaleUps {
		ordered[up.NodeGroup] += up.Add
	}
	for _, down := range p.ScaleDowns {
		candidates[down.NodeGroup]++
	}

	doc := document{Status: "Running", Message: p.Health.Message}
	anyGrowing := false
	for _, group := range p.NodeGroups {
		growing := ordered[group.Name] > 0 || len(group.Arriving) > 0
		anyGrowing = anyGrowing || growing
		s := &subject{group.Name, describeHealth(group.Healthy, group.Nodes), describeScaleUp(growing), describeScaleDown(candidates[group.Name])}
		s.Health.CloudProviderTarget, s.Health.MinSize, s.Health.MaxSize = &group.TargetSize, &group.MinSize, &group.MaxSize
		switch {
		case group.Backoff != nil:
			s.ScaleUp.Status, s.ScaleUp.BackoffInfo = "Backoff", &backoffInfo{group.Backoff.Code, group.Backoff.Message}
		case !group.Healthy:
			s.ScaleUp.Status = "Unhealthy"
		}
		doc.NodeGroups = append(doc.NodeGroups, s)
	}
	doc.ClusterWide = &subject{"", describeHealth(p.Health.Healthy, p.Health.Nodes), describeScaleUp(anyGrowing), describeScaleDown(len(p.ScaleDowns))}
	return doc
}

// date sets the subject's times, given its previous description, which may be nil.
func (s *subject) date(previous *subject, now metav1.Time) {
	if previous == nil {
		previous = &subject{}
	}
	s.Health.date(previous.Health.condition, now)
	s.ScaleUp.date(previous.ScaleUp.condition, now)
	s.ScaleDown.date(previous.ScaleDown.condition, now)
}

func (c *condition) date(previous condition, now metav1.Time) {
	c.LastProbeTime, c.LastTransitionTime = now, now
	if previous.Status == c.Status {
		c.LastTransitionTime = previous.LastTransitionTime
	}
}
