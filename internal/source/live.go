package source

import (
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/source/metrics"
)

const (
	// loopPatience is how long a slow metrics adapter may hold up a loop.
	loopPatience = time.Second
	// client-go's own limit of 5 requests a second would stretch the first lists to many seconds.
	defaultQPS, defaultBurst = 100, 200
)

// Clients reach one cluster.
type Clients struct {
	Kube kubernetes.Interface
	// Dynamic reads custom resources. If nil, there are none.
	Dynamic dynamic.Interface
	// Metrics reads the metrics APIs. If nil, autoscalers are judged by their status.
	Metrics *metrics.Client
}

// Connect makes clients that speak protobuf where they can. It contacts nothing.
func Connect(config *rest.Config) (*Clients, error) {
	config = rest.CopyConfig(config)
	if config.QPS == 0 {
		config.QPS, config.Burst = defaultQPS, defaultBurst
	}
	if config.ContentType == "" {
		config.ContentType = runtime.ContentTypeProtobuf
		config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	}
	var clients Clients
	var err error
	if clients.Kube, err = kubernetes.NewForConfig(config); err != nil {
		return nil, fmt.Errorf("making the cluster's client: %w", err)
	}
	if clients.Dynamic, err = dynamic.NewForConfig(config); err != nil {
		return nil, fmt.Errorf("making the custom resources' client: %w", err)
	}
	if clients.Metrics, err = metrics.NewClient(config); err != nil {
		return nil, err
	}
	return &clients, nil
}

// Live keeps a trimmed copy of a cluster. Its objects lack what planning does
// not read, so they must never be written back. It is safe for concurrent use.
type Live struct {
	options Options
	objects *mirror
	cloud   *cloud

	// polling keeps the poller from being used while it closes.
	polling sync.Mutex
	// poller is nil without a metrics client, and once Start's context has ended.
	poller *metrics.Poller
}

// NewLive contacts nothing until Start.
func NewLive(clients *Clients, options Options) *Live {
	options = options.withDefaults()
	live := &Live{options: options, objects: newMirror(clients, options), cloud: newCloud(options)}
	if clients.Metrics != nil {
		live.poller = metrics.NewPoller(clients.Metrics, options.HPA, loopPatience)
	}
	return live
}

// Start returns once the caches are full, and watches until ctx ends. It fails
// if a required kind cannot be read. It logs through ctx's klog logger.
func (l *Live) Start(ctx context.Context) error {
	context.AfterFunc(ctx, l.stopPolling)
	return l.objects.Start(ctx)
}

func (l *Live) stopPolling() {
	l.polling.Lock()
	defer l.polling.Unlock()
	if l.poller != nil {
		l.poller.Close()
		l.poller = nil
	}
}

func (l *Live) poll(ctx context.Context, state *cluster.State) {
	l.polling.Lock()
	defer l.polling.Unlock()
	if l.poller != nil {
		l.poller.Fill(ctx, state)
	}
}

// State refreshes and reads the provider, and adds the cached objects and their
// metrics. It fails while the caches are known to be out of date.
func (l *Live) State(ctx context.Context) (*cluster.State, error) {
	provider := l.options.Provider
	if provider != nil {
		if err := provider.Refresh(ctx); err != nil {
			return nil, refreshError(provider, err)
		}
	}
	if err := l.objects.Err(); err != nil {
		return nil, err
	}
	state := l.objects.State()
	if provider != nil {
		if err := l.cloud.observe(ctx, state); err != nil {
			return nil, err
		}
	}
	l.poll(ctx, state)
	state.Now = l.options.Clock.Now().UTC()
	sortFindings(state)
	return state, nil
}

// Cached returns the cached objects alone, without I/O, in microseconds.
func (l *Live) Cached() *cluster.State {
	state := l.objects.State()
	state.Now = l.options.Clock.Now().UTC()
	return state
}

// Wake signals a new unschedulable pod or a change in a workload's replicas.
// Signals merge while nobody receives.
func (l *Live) Wake() <-chan struct{} { return l.objects.Wake() }
