package clusterapi

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"
)

// scale reads an object's scale subresource, and the replicas that it asks for.
func (m *management) scale(ctx context.Context, object *scalable) (*unstructured.Unstructured, int, error) {
	scale, err := m.objects(object.Kind, object.Namespace).Get(ctx, object.Name, metav1.GetOptions{}, "scale")
	if err != nil {
		return nil, 0, err
	}
	replicas, _, err := unstructured.NestedInt64(scale.Object, "spec", "replicas")
	return scale, int(replicas), err
}

// setReplicas writes only over the count that the decision was based on.
// Conflicts are common, since every change of status moves the resource version.
func (m *management) setReplicas(ctx context.Context, object *scalable, from, to int) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		scale, replicas, err := m.scale(ctx, object)
		if err != nil {
			return err
		}
		if replicas != from {
			return fmt.Errorf("something else changed its replicas from %d to %d", from, replicas)
		}
		if err := unstructured.SetNestedField(scale.Object, int64(to), "spec", "replicas"); err != nil {
			return err
		}
		_, err = m.objects(object.Kind, object.Namespace).Update(ctx, scale, metav1.UpdateOptions{}, "scale")
		return err
	})
}
