package kwok

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
)

const ordersConfigMap = "tandem-kwok"

// orders holds, for each node that is booting, when it is due.
type orders map[string]time.Time

func (p *provider) readOrders(ctx context.Context) (orders, error) {
	saved, err := p.Client.CoreV1().ConfigMaps(p.Namespace).Get(ctx, ordersConfigMap, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return orders{}, nil
	}
	if err != nil {
		return nil, fmt.Errorf("kwok: reading open orders: %w", err)
	}
	open := orders{}
	for name, text := range saved.Data {
		if open[name], err = time.Parse(time.RFC3339Nano, text); err != nil {
			return nil, fmt.Errorf("kwok: ConfigMap %s/%s, key %s: %w", p.Namespace, ordersConfigMap, name, err)
		}
	}
	return open, nil
}

// changeOrders opens and closes orders, in the cluster first. The caller holds the lock.
func (p *provider) changeOrders(ctx context.Context, opened orders, closed []string) error {
	if p.ReadOnly {
		return errReadOnly
	}
	isOpen := func(name string) bool { _, ok := p.orders[name]; return ok }
	if len(opened) == 0 && !slices.ContainsFunc(closed, isOpen) {
		return nil
	}
	if err := retry.RetryOnConflict(retry.DefaultRetry, func() error { return p.saveOrders(ctx, opened, closed) }); err != nil {
		return fmt.Errorf("kwok: saving open orders: %w", err)
	}
	maps.Copy(p.orders, opened)
	for _, name := range closed {
		delete(p.orders, name)
	}
	return nil
}

func (p *provider) saveOrders(ctx context.Context, opened orders, closed []string) error {
	configMaps := p.Client.CoreV1().ConfigMaps(p.Namespace)
	saved, err := configMaps.Get(ctx, ordersConfigMap, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		saved, err = configMaps.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: ordersConfigMap}}, metav1.CreateOptions{})
	}
	if err != nil {
		return err
	}
	if saved.Data == nil {
		saved.Data = map[string]string{}
	}
	for name, due := range opened {
		saved.Data[name] = due.UTC().Format(time.RFC3339Nano)
	}
	for _, name := range closed {
		delete(saved.Data, name)
	}
	_, err = configMaps.Update(ctx, saved, metav1.UpdateOptions{})
	return err
}
