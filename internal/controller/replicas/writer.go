package replicas

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/source/metrics"
)

const (
	writeTimeout     = 10 * time.Second
	concurrentWrites = 16
	fieldManager     = "tandem"
)

var errMoved = errors.New("the replicas changed while the decision was made")

// writer makes the driver's only two kinds of write. Each has its own slots,
// so that a flood of routine status updates delays no rescale.
type writer struct {
	api              *metrics.Client
	scales, statuses *semaphore.Weighted
}

func newWriter(api *metrics.Client) *writer {
	return &writer{api: api, scales: semaphore.NewWeighted(concurrentWrites), statuses: semaphore.NewWeighted(concurrentWrites)}
}

// setReplicas writes only over the count that the decision was based on.
func (w *writer) setReplicas(ctx context.Context, a *hpa.Autoscaler, from, to int32) error {
	location, err := w.api.ScalePath(ctx, a)
	if err != nil {
		return err
	}
	return retry.RetryOnConflict(wait.Backoff{Steps: 5, Duration: 10 * time.Millisecond}, func() error {
		scale, err := w.api.Scale(ctx, a)
		if err != nil {
			return err
		}
		if scale.Spec.Replicas != from {
			return errMoved
		}
		scale.Spec.Replicas = to
		body, err := json.Marshal(scale)
		if err != nil {
			return err
		}
		return send(ctx, w.scales, w.api.REST().Put().AbsPath(location).SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body))
	})
}

// setStatus patches, because a cached autoscaler is trimmed and must not be written back.
func (w *writer) setStatus(ctx context.Context, a *hpa.Autoscaler, status hpa.Status) error {
	type operation struct {
		Op    string `json:"op"`
		Path  string `json:"path"`
		Value any    `json:"value"`
	}
	patch, err := json.Marshal([]operation{{"test", "/metadata/uid", a.UID}, {"add", "/status", status}})
	if err != nil {
		return err
	}
	resource := hpa.Resource
	if a.Native() {
		resource = "horizontalpodautoscalers"
	}
	request := w.api.REST().Patch(types.JSONPatchType).
		AbsPath("/apis", a.APIVersion, "namespaces", a.Namespace, resource, a.Name, "status").Body(patch)
	if err := send(ctx, w.statuses, request); err != nil {
		return fmt.Errorf("writing the status: %w", err)
	}
	return nil
}

func send(ctx context.Context, slots *semaphore.Weighted, request *rest.Request) error {
	if err := slots.Acquire(ctx, 1); err != nil {
		return err
	}
	defer slots.Release(1)
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	return request.Param("fieldManager", fieldManager).Do(ctx).Error()
}
