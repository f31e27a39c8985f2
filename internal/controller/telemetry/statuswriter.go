package telemetry

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/tandem/tandem/internal/plan"
)

const (
	dataKey               = "status"
	lastUpdatedAnnotation = "cluster-autoscaler.kubernetes.io/last-updated"
	timeLayout            = "2006-01-02 15:04:05.999999999 -0700 MST"
	writeTimeout          = 15 * time.Second
)

// StatusWriter publishes Cluster Autoscaler's status ConfigMap. It is for one goroutine.
type StatusWriter struct {
	configMaps corev1client.ConfigMapInterface
	name       string
	// written saves a read before each update. It is nil when the stored object is unknown.
	written  *corev1.ConfigMap
	previous map[string]*subject
}

// NewStatusWriter returns a StatusWriter of the named ConfigMap.
func NewStatusWriter(configMaps corev1client.ConfigMapInterface, name string) *StatusWriter {
	return &StatusWriter{configMaps: configMaps, name: name}
}

// Initializing says that there is no plan yet.
func (w *StatusWriter) Initializing(ctx context.Context, now time.Time) error {
	return w.write(ctx, document{Status: "Initializing"}, now)
}

// Running describes the cluster as the plan found it.
func (w *StatusWriter) Running(ctx context.Context, p *plan.Plan) error {
	doc := describe(p)
	current := map[string]*subject{}
	for _, s := range append([]*subject{doc.ClusterWide}, doc.NodeGroups...) {
		s.date(w.previous[s.Name], metav1.NewTime(p.Time))
		current[s.Name] = s
	}
	w.previous = current
	return w.write(ctx, doc, p.Time)
}

// Delete removes the ConfigMap, so that nobody takes a stopped autoscaler for a healthy one.
func (w *StatusWriter) Delete(ctx context.Context) error {
	w.written = nil
	if err := w.configMaps.Delete(ctx, w.name, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

func (w *StatusWriter) write(ctx context.Context, doc document, now time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	doc.Time = now.Format(timeLayout)
	text, err := yaml.Marshal(doc)
	if err != nil {
		return fmt.Errorf("encoding the status: %w", err)
	}
	if err = w.put(ctx, doc.Time, text); apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		// Someone else has changed or deleted it.
		err = w.put(ctx, doc.Time, text)
	}
	return err
}

func (w *StatusWriter) put(ctx context.Context, updated string, text []byte) (err error) {
	configMap, exists := w.written, true
	w.written = nil
	if configMap == nil {
		if configMap, err = w.configMaps.Get(ctx, w.name, metav1.GetOptions{}); apierrors.IsNotFound(err) {
			configMap, exists = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: w.name}}, false
		} else if err != nil {
			return err
		}
	}
	if configMap.Data == nil {
		configMap.Data = map[string]string{}
	}
	configMap.Data[dataKey] = string(text)
	metav1.SetMetaDataAnnotation(&configMap.ObjectMeta, lastUpdatedAnnotation, updated)
	if exists {
		configMap, err = w.configMaps.Update(ctx, configMap, metav1.UpdateOptions{})
	} else {
		configMap, err = w.configMaps.Create(ctx, configMap, metav1.CreateOptions{})
	}
	if err == nil {
		w.written = configMap
	}
	return err
}
