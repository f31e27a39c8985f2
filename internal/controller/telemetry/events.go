package telemetry

import (
	"cmp"
	"context"
	"maps"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/record/util"
	"k8s.io/klog/v2"
)

const (
	source      = "cluster-autoscaler"
	quietPeriod = 5 * time.Minute
	queueLength = 1000
	sendTimeout = 10 * time.Second
	// podEventGap spreads a burst's events out, since the API server is busiest just then.
	podEventGap = 25 * time.Millisecond
	maxMessage  = 1024
)

// EventsConfig says where events go.
type EventsConfig struct {
	// Namespace holds the ConfigMaps that events are recorded on.
	Namespace       string
	StatusConfigMap string
	// Duplicates lifts the limit of one like event in five minutes.
	Duplicates bool
}

// Events queues events, and drops them when it falls behind. Pods have a queue
// of their own, so that a burst cannot crowd out the record of a deleted node.
type Events struct {
	client       kubernetes.Interface
	config       EventsConfig
	now          func() time.Time
	pods, others chan *corev1.Event

	mu     sync.Mutex
	queued map[likeness]time.Time
	pruned time.Time
	serial int64
}

// likeness is what makes two events duplicates.
type likeness struct {
	object corev1.ObjectReference
	reason Reason
	// message is left out for pods. Other objects see distinct actions under one reason.
	message string
}

// NewEvents returns a Events that sends nothing until Run.
func NewEvents(client kubernetes.Interface, config EventsConfig, now func() time.Time) *Events {
	return &Events{
		client: client, config: config, now: now,
		pods:   make(chan *corev1.Event, queueLength),
		others: make(chan *corev1.Event, queueLength),
		queued: map[likeness]time.Time{},
	}
}

// Pod records an event on a pod. The message is built only if the event will be sent.
func (r *Events) Pod(pod *corev1.Pod, reason Reason, message func() string) {
	object := corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
	r.enqueue(r.pods, likeness{object: object, reason: reason}, message)
}

// Node records an event on a node.
func (r *Events) Node(node *corev1.Node, reason Reason, message string) {
	r.record(corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID}, reason, message)
}

// Status records an event on the status ConfigMap.
func (r *Events) Status(reason Reason, message string) {
	r.ConfigMap(r.config.StatusConfigMap, reason, message)
}

// ConfigMap records an event on one of Tandem's ConfigMaps.
func (r *Events) ConfigMap(name string, reason Reason, message string) {
	r.record(corev1.ObjectReference{APIVersion: "v1", Kind: "ConfigMap", Namespace: r.config.Namespace, Name: name}, reason, message)
}

func (r *Events) record(object corev1.ObjectReference, reason Reason, message string) {
	r.enqueue(r.others, likeness{object, reason, message}, func() string { return message })
}

func (r *Events) enqueue(queue chan *corev1.Event, like likeness, message func() string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(queue) == cap(queue) {
		return
	}
	if !r.config.Duplicates {
		if at, seen := r.queued[like]; seen && time.Since(at) < quietPeriod {
			return
		}
		r.prune()
		r.queued[like] = time.Now()
	}
	queue <- r.event(like, message())
}

func (r *Events) prune() {
	if time.Since(r.pruned) >= quietPeriod {
		r.pruned = time.Now()
		maps.DeleteFunc(r.queued, func(_ likeness, at time.Time) bool { return time.Since(at) >= quietPeriod })
	}
}

func (r *Events) event(like likeness, message string) *corev1.Event {
	now := metav1.NewTime(r.now())
	r.serial = max(r.serial+1, now.UnixNano())
	if len(message) > maxMessage {
		message = strings.ToValidUTF8(message[:maxMessage-3], "") + "..."
	}
	kind := corev1.EventTypeNormal
	if like.reason.isWarning() {
		kind = corev1.EventTypeWarning
	}
	return &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: cmp.Or(like.object.Namespace, metav1.NamespaceDefault),
			Name:      util.GenerateEventName(like.object.Name, r.serial),
		},
		InvolvedObject: like.object, Type: kind, Reason: string(like.reason), Message: message,
		Source: corev1.EventSource{Component: source}, ReportingController: source,
		FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}
}

// Run sends events until ctx ends.
func (r *Events) Run(ctx context.Context) {
	for ctx.Err() == nil {
		select {
		case event := <-r.others:
			r.send(ctx, event)
		case event := <-r.pods:
			r.send(ctx, event)
			time.Sleep(podEventGap)
		case <-ctx.Done():
		}
	}
}

// Flush sends the waiting events that are not about pods.
func (r *Events) Flush(ctx context.Context) {
	for ctx.Err() == nil {
		select {
		case event := <-r.others:
			r.send(ctx, event)
		default:
			return
		}
	}
}

func (r *Events) send(ctx context.Context, event *corev1.Event) {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	if _, err := r.client.CoreV1().Events(event.Namespace).Create(ctx, event, metav1.CreateOptions{}); err != nil {
		klog.FromContext(ctx).V(2).Info("Dropped an event", "reason", event.Reason, "object", event.InvolvedObject.Name, "err", err)
	}
}
