package telemetry

import (
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"

	"github.com/tandem/tandem/internal/plan"
)

const (
	quietPeriod = 5 * time.Minute
	// rememberedEvents bounds the correlator's caches. Beyond it, duplicates get through.
	rememberedEvents = 1 << 14
	sendTimeout      = 10 * time.Second
	// podEventGap spreads a burst's events out, since the API server is busiest just then.
	podEventGap = 25 * time.Millisecond
	maxMessage  = 1024
	// flushMarker goes through the queue behind the waiting events, and is not sent.
	flushMarker Reason = "Flush"
)

// EventsConfig says where events go.
type EventsConfig struct {
	// Namespace holds the ConfigMaps that events are recorded on.
	Namespace       string
	StatusConfigMap string
	// Duplicates lifts the limit of one like event in five minutes.
	Duplicates bool
	// Decisions, if set, also gets the events about nodes and the status.
	Decisions *Decisions
}

// Events records Cluster Autoscaler's events without making the caller wait. The zero value records nothing.
type Events struct {
	config EventsConfig
	// Pods have a recorder of their own, so that a burst cannot crowd out the record of a deleted node.
	pods, others record.EventRecorder
	// flushed is nil unless the recorders have queues.
	flushed chan struct{}
}

// NewEvents hands every event to a recorder. With a nil one, no message is even built.
func NewEvents(recorder record.EventRecorder, config EventsConfig) *Events {
	return &Events{config: config, pods: recorder, others: recorder}
}

// SendEvents sends events to the API server until ctx ends, and drops them when it falls behind.
func SendEvents(ctx context.Context, client kubernetes.Interface, config EventsConfig) *Events {
	e := &Events{config: config, flushed: make(chan struct{}, 1)}
	start := func(gap time.Duration) record.EventRecorderLogger {
		broadcaster := record.NewBroadcaster(record.WithContext(ctx), record.WithCorrelatorOptions(config.correlation()))
		broadcaster.StartRecordingToSink(eventSink{ctx, client, gap, e.flushed})
		// The recorder would log every event that a full queue drops.
		return broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: "cluster-autoscaler"}).WithLogger(logr.Discard())
	}
	e.pods, e.others = start(podEventGap), start(0)
	return e
}

func (c EventsConfig) correlation() record.CorrelatorOptions {
	// Combining similar events would hide which nodes were removed.
	options := record.CorrelatorOptions{LRUCacheSize: rememberedEvents, MaxEvents: math.MaxInt32, BurstSize: math.MaxInt32}
	options.KeyFunc = func(e *corev1.Event) (string, string) { return likeness(e), "" }
	if !c.Duplicates {
		options.SpamKeyFunc, options.BurstSize, options.QPS = likeness, 1, float32(1/quietPeriod.Seconds())
	}
	return options
}

// likeness is equal for duplicates. Objects other than pods see distinct actions under one reason.
func likeness(e *corev1.Event) string {
	if e.InvolvedObject.Kind == "Pod" {
		return fmt.Sprint(e.InvolvedObject, e.Reason)
	}
	return fmt.Sprint(e.InvolvedObject, e.Reason, e.Message)
}

// Pod records an event on a pod.
func (e *Events) Pod(pod *corev1.Pod, reason Reason, message func() string) {
	if e.pods != nil {
		emit(e.pods, corev1.ObjectReference{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}, reason, message())
	}
}

// Node records an event on a node.
func (e *Events) Node(node *corev1.Node, reason Reason, message string) {
	e.note(reason, "Node "+node.Name+": "+message)
	emit(e.others, corev1.ObjectReference{Kind: "Node", Name: node.Name, UID: node.UID}, reason, message)
}

func (e *Events) note(reason Reason, message string) {
	e.config.Decisions.Add(plan.Decision{Reason: string(reason), Message: message, Warning: reason.eventType() == corev1.EventTypeWarning})
}

// Status records an event on the status ConfigMap.
func (e *Events) Status(reason Reason, message string) {
	e.note(reason, message)
	e.ConfigMap(e.config.StatusConfigMap, reason, message)
}

// ConfigMap records an event on one of Tandem's ConfigMaps.
func (e *Events) ConfigMap(name string, reason Reason, message string) {
	emit(e.others, corev1.ObjectReference{Kind: "ConfigMap", Namespace: e.config.Namespace, Name: name}, reason, message)
}

func emit(recorder record.EventRecorder, object corev1.ObjectReference, reason Reason, message string) {
	if recorder == nil {
		return
	}
	if len(message) > maxMessage {
		message = strings.ToValidUTF8(message[:maxMessage-3], "") + "..."
	}
	object.APIVersion = "v1"
	recorder.Event(&object, reason.eventType(), string(reason), message)
}

// Flush waits, once, until the events that are not about pods have been sent.
func (e *Events) Flush(ctx context.Context) {
	if e.flushed == nil {
		return
	}
	e.ConfigMap(e.config.StatusConfigMap, flushMarker, "")
	select {
	case <-e.flushed:
	case <-ctx.Done():
	}
}

// eventSink differs from client-go's in its context: a deposed leader writes nothing more.
type eventSink struct {
	ctx     context.Context
	client  kubernetes.Interface
	gap     time.Duration
	flushed chan<- struct{}
}

func (s eventSink) Create(event *corev1.Event) (*corev1.Event, error) {
	if event.Reason == string(flushMarker) {
		s.flushed <- struct{}{}
		return event, nil
	}
	return s.send(event, func(ctx context.Context, events corev1client.EventInterface) (*corev1.Event, error) {
		return events.Create(ctx, event, metav1.CreateOptions{})
	})
}

func (s eventSink) Update(event *corev1.Event) (*corev1.Event, error) {
	return s.send(event, func(ctx context.Context, events corev1client.EventInterface) (*corev1.Event, error) {
		return events.Update(ctx, event, metav1.UpdateOptions{})
	})
}

func (s eventSink) Patch(event *corev1.Event, patch []byte) (*corev1.Event, error) {
	return s.send(event, func(ctx context.Context, events corev1client.EventInterface) (*corev1.Event, error) {
		return events.Patch(ctx, event.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{})
	})
}

func (s eventSink) send(event *corev1.Event, call func(context.Context, corev1client.EventInterface) (*corev1.Event, error)) (*corev1.Event, error) {
	ctx, cancel := context.WithTimeout(s.ctx, sendTimeout)
	defer cancel()
	written, err := call(ctx, s.client.CoreV1().Events(event.Namespace))
	if s.ctx.Err() != nil {
		return event, nil // What was still queued is dropped, and is not worth an error each.
	}
	select {
	case <-s.ctx.Done():
	case <-time.After(s.gap):
	}
	return written, err
}
