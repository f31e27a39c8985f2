package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/klog/v2"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
)

// Requests writes to ProvisioningRequests. A call has no effect if the request has changed since it was read.
type Requests interface {
	SetConditions(ctx context.Context, request *cluster.ProvisioningRequest, conditions []metav1.Condition) error
	Delete(ctx context.Context, request *cluster.ProvisioningRequest) error
}

// answerRequests brings the requests' conditions in line with a plan.
func (w *writers) answerRequests(ctx context.Context, h hint) {
	client := w.loop.Requests
	if client == nil {
		return
	}
	defer w.loop.survive(ctx)
	calls, cancel := context.WithTimeout(ctx, customStatusTime)
	defer cancel()
	// Work waits on those that are ready, and only a message on the rest.
	isReady := func(g plan.Gang) bool { return g.State == plan.GangReady }
	ready := slices.DeleteFunc(slices.Clone(h.plan.Gangs), func(g plan.Gang) bool { return !isReady(g) })
	var failures []error
	for _, g := range slices.Concat(ready, slices.DeleteFunc(slices.Clone(h.plan.Gangs), isReady)) {
		namespace, name, _ := strings.Cut(g.Name, "/")
		request, found := cluster.Find(h.state.ProvisioningRequests, namespace, name)
		if !found || g.Kind != plan.GangRequest || calls.Err() != nil {
			continue
		}
		// A conflict means that the plan was made from an older copy, and the next has the newer.
		if err := answer(calls, client, request, g, h.state.Now); err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			failures = append(failures, fmt.Errorf("%s: %w", g.Name, err))
		}
	}
	w.check(ctx, "answer ProvisioningRequests", errors.Join(failures[:min(len(failures), maxReasons)]...))
}

func answer(ctx context.Context, client Requests, request *cluster.ProvisioningRequest, g plan.Gang, now time.Time) error {
	if g.State == plan.GangObsolete {
		return client.Delete(ctx, request)
	}
	conditions, changed := slices.Clone(request.Status.Conditions), false
	for _, c := range conditionsOf(g) {
		c.ObservedGeneration, c.LastTransitionTime = request.Generation, metav1.NewTime(now)
		changed = meta.SetStatusCondition(&conditions, c) || changed
	}
	if !changed {
		return nil
	}
	klog.FromContext(ctx).Info("Answering a ProvisioningRequest", "request", g.Name, "state", g.State, "message", g.Message)
	return client.SetConditions(ctx, request, conditions)
}

// conditionsOf returns the conditions that a request's state sets. Others stay as they are.
func conditionsOf(g plan.Gang) []metav1.Condition {
	accepted := metav1.Condition{Type: cluster.RequestAccepted, Status: metav1.ConditionTrue, Reason: "Accepted", Message: "Tandem serves this request"}
	verdict := metav1.Condition{Type: cluster.RequestProvisioned, Status: metav1.ConditionTrue, Reason: string(g.Cause), Message: g.Message}
	if len(g.Reasons) > 0 {
		verdict.Message += ": " + summarise(g.Reasons)
	}
	unmet := verdict
	unmet.Status = metav1.ConditionFalse
	switch g.State {
	case plan.GangWaiting, plan.GangRefused, plan.GangPostponed:
		return []metav1.Condition{accepted, unmet}
	case plan.GangReady:
		return []metav1.Condition{accepted, verdict}
	case plan.GangReleased:
		verdict.Type = cluster.RequestBookingExpired
		return []metav1.Condition{verdict}
	case plan.GangFailed:
		if verdict.Type = cluster.RequestFailed; g.Cause == plan.FailedToBookCapacity {
			return []metav1.Condition{verdict}
		}
		return []metav1.Condition{accepted, unmet, verdict}
	default:
		return nil
	}
}

// NewRequests returns the Requests of a cluster.
func NewRequests(client dynamic.Interface) Requests { return clusterRequests{client} }

type clusterRequests struct{ client dynamic.Interface }

func (r clusterRequests) SetConditions(ctx context.Context, request *cluster.ProvisioningRequest, conditions []metav1.Condition) error {
	kind := customKind{cluster.KindProvisioningRequest, cluster.ProvisioningRequestVersions()}
	return replaceStatus(ctx, r.client, kind, request, cluster.ProvisioningRequestStatus{Conditions: conditions})
}

func (r clusterRequests) Delete(ctx context.Context, request *cluster.ProvisioningRequest) (err error) {
	options := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &request.UID, ResourceVersion: &request.ResourceVersion}}
	for _, version := range cluster.ProvisioningRequestVersions() {
		resource := schema.FromAPIVersionAndKind(version, cluster.KindProvisioningRequest).GroupVersion().WithResource("provisioningrequests")
		if err = r.client.Resource(resource).Namespace(request.Namespace).Delete(ctx, request.Name, options); !apierrors.IsNotFound(err) {
			break
		}
	}
	return err
}
