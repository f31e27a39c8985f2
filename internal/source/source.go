// Package source fills a cluster.State: from files, from a live cluster with its
// metrics APIs and a cloud provider, or from files laid over a live cluster.
package source

import (
	"context"
	"errors"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/cloudprovider/declared"
	"github.com/tandem/tandem/internal/cluster"
)

var errPending = errors.New("not available yet")

// Request says what a dry run reads.
type Request struct {
	// Paths are files, folders, or "-" for Stdin.
	Paths []string
	Stdin io.Reader
	// Progress, if set, is called now and then while files load, never concurrently.
	Progress func(Progress)
	// Cluster is nil if no cluster is to be contacted. Paths are laid over it.
	Cluster *Clients
	Options
	// Now replaces the clock's time, or for files alone their newest observation.
	Now    time.Time
	WhatIf WhatIf
}

// Options are what every source takes.
type Options struct {
	// Provider may be nil. It is only read.
	Provider cloudprovider.CloudProvider
	// GroupDefaults are passed to groups that have settings of their own.
	GroupDefaults cloudprovider.Options
	// Namespace is the home of the priority ConfigMap. Empty means kube-system.
	Namespace string
	// SkipAutoscalers leaves native HPAs unread, for --hpa-mode=off.
	SkipAutoscalers bool
	// Clock defaults to the real one.
	Clock clock.PassiveClock
}

// Progress says how far loading has come.
type Progress struct {
	// File is being read. Done and Total count the bytes of all files.
	File        string
	Done, Total int64
}

// Input is what a dry run plans with.
type Input struct {
	State *cluster.State
	// Memory is the encoded memory that a snapshot held, else nil.
	Memory []byte
}

// Load reads everything that the request names, once.
func Load(context.Context, Request) (*Input, error) { return nil, errPending }

// ReadNodeGroups returns the NodeGroup objects of a file or folder, validated and sorted by name.
func ReadNodeGroups(ctx context.Context, path string) ([]*declared.NodeGroup, error) {
	return nil, errPending
}

// WriteSnapshot writes the input as one file that Load reads back.
func WriteSnapshot(io.Writer, *Input) error { return errPending }

// WhatIf lists edits to make to the input before planning.
type WhatIf struct {
	Replicas    []ReplicaEdit
	Metrics     []MetricEdit
	RemoveNodes []string
	RemoveZones []string
}

// ReplicaEdit sets a workload's replicas. Kind and Namespace may be empty if the name is unambiguous.
type ReplicaEdit struct {
	Kind, Namespace, Name string
	Replicas              int32
}

// ParseReplicaEdit reads [KIND/][NAMESPACE/]NAME=COUNT.
func ParseReplicaEdit(string) (ReplicaEdit, error) { return ReplicaEdit{}, errPending }

// MetricEdit sets a metric's value for one autoscaler, or for all that use the metric.
type MetricEdit struct {
	Namespace, Autoscaler, Metric string
	Value                         resource.Quantity
	// Percent marks Value as a utilization.
	Percent bool
}

// ParseMetricEdit reads [[NAMESPACE/]AUTOSCALER:]METRIC=VALUE, where VALUE is a quantity or a percentage.
func ParseMetricEdit(string) (MetricEdit, error) { return MetricEdit{}, errPending }

// Clients reach one cluster.
type Clients struct {
	Kube kubernetes.Interface
	// Dynamic reads VPAs and WorkloadAutoscalers. If nil, there are none.
	Dynamic dynamic.Interface
}

// Connect makes clients that speak protobuf where they can. It contacts nothing.
func Connect(*rest.Config) (*Clients, error) { return nil, errPending }

// Live keeps a trimmed copy of a cluster. Its objects lack what planning does
// not read, so they must never be written back. It is safe for concurrent use.
type Live struct{}

// NewLive contacts nothing until Start.
func NewLive(*Clients, Options) *Live { return &Live{} }

// Start returns once the caches are full, and watches until ctx ends. It fails
// if a required kind cannot be read. It logs through ctx's klog logger.
func (*Live) Start(context.Context) error { return errPending }

// State refreshes and reads the provider, then adds the cached objects and metrics.
func (*Live) State(context.Context) (*cluster.State, error) { return nil, errPending }

// Cached returns the cached objects alone, without I/O, in microseconds.
func (*Live) Cached() *cluster.State { return nil }

// Reads reports whether objects of a kind, such as "Deployment", are being watched.
func (*Live) Reads(kind string) bool { return false }

// Wake signals a new unschedulable pod or a change in a workload's replicas.
// Signals merge while nobody receives.
func (*Live) Wake() <-chan struct{} { return nil }

// FreshPods reads a node's pods from the API server, past the cache.
func (*Live) FreshPods(ctx context.Context, node string) ([]*corev1.Pod, error) {
	return nil, errPending
}

// FreshBudgets reads the PodDisruptionBudgets from the API server, past the cache.
func (*Live) FreshBudgets(context.Context) ([]*policyv1.PodDisruptionBudget, error) {
	return nil, errPending
}
