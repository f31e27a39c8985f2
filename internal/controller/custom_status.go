package controller

import (
	"context"
	"encoding/json"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
)

// customStatusTime bounds the writes to one kind that follow a plan. The next plan continues.
const customStatusTime = 10 * time.Second

// writeCustomStatuses keeps up the status of the custom resources that Tandem serves.
func (w *writers) writeCustomStatuses(ctx context.Context, h hint) {
	l := w.loop
	defer l.survive(ctx)
	w.check(ctx, "write a CapacityBuffer's status", writeBufferStatuses(ctx, l.Dynamic, h, l.options.Planner.Demand.Buffers))
	if l.options.Planner.Grow.CapacityQuotas {
		w.check(ctx, "write a CapacityQuota's status", writeQuotaStatuses(ctx, l.Dynamic, h.state))
	}
}

// customKind is a custom resource whose versions have the same fields.
type customKind struct {
	name     string
	versions []string
}

// replaceStatus writes an object's whole status, in whichever version the cluster serves. It
// writes nothing if the object has changed or gone since it was read; the next plan will see that.
func replaceStatus[Status any](ctx context.Context, client dynamic.Interface, kind customKind, object metav1.Object, status Status) error {
	type step struct {
		Op    string `json:"op"`
		Path  string `json:"path"`
		Value any    `json:"value"`
	}
	patch, err := json.Marshal([]step{{"add", "/metadata/resourceVersion", object.GetResourceVersion()}, {"add", "/status", status}})
	if err != nil {
		return err
	}
	for _, version := range kind.versions {
		resource, _ := meta.UnsafeGuessKindToResource(schema.FromAPIVersionAndKind(version, kind.name))
		_, err = client.Resource(resource).Namespace(object.GetNamespace()).Patch(ctx, object.GetName(), types.JSONPatchType, patch, metav1.PatchOptions{}, "status")
		if apierrors.IsConflict(err) {
			return nil
		} else if !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}
