package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"k8s.io/klog/v2"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/source/kinds"
)

// mirror keeps a trimmed copy of a live cluster's objects. It is safe for concurrent use.
type mirror struct {
	feeds []*feed
	wake  chan struct{}
}

// newMirror contacts nothing.
func newMirror(clients *Clients, options Options) *mirror {
	m, codec := &mirror{wake: make(chan struct{}, 1)}, kinds.NewCodec()
	for _, kind := range kinds.All() {
		if endpoint := kind.Endpoint(clients.Kube, clients.Dynamic, options.Namespace); endpoint != nil {
			m.feeds = append(m.feeds, &feed{kind: kind, endpoint: endpoint, codec: codec, wake: m.signal, settled: make(chan struct{})})
		}
	}
	return m
}

// ListOnce fills the copy without watching, so it needs only the right to list.
func (m *mirror) ListOnce(ctx context.Context) error {
	var lists sync.WaitGroup
	for _, f := range m.feeds {
		lists.Go(func() {
			if _, err := f.list(ctx); err == nil {
				f.commit()
			}
		})
	}
	lists.Wait()
	if err := m.Err(); err != nil {
		return err
	}
	m.logGaps(klog.FromContext(ctx), forbidden)
	return nil
}

// Start returns once the copy is full, and keeps it so until ctx ends. An
// optional kind that cannot be read is tried again from time to time.
func (m *mirror) Start(ctx context.Context) (err error) {
	ctx, stop := context.WithCancel(ctx)
	defer func() {
		if err != nil {
			stop()
		}
	}()
	for _, f := range m.feeds {
		go f.run(ctx)
	}
	for _, f := range m.feeds {
		select {
		case <-f.settled:
		case <-ctx.Done():
			return errors.Join(ctx.Err(), m.Err())
		}
	}
	if err := m.Err(); err != nil {
		return err
	}
	m.logGaps(klog.FromContext(ctx), forbidden)
	m.logGaps(klog.FromContext(ctx), absent)
	return nil
}

// logGaps tells in one line of all the kinds that are missing for one cause.
func (m *mirror) logGaps(logger klog.Logger, cause access) {
	var gaps []string
	for _, f := range m.feeds {
		if f.status().access == cause {
			gaps = append(gaps, f.kind.Resource()+" ("+f.kind.Adds+")")
		}
	}
	if len(gaps) > 0 {
		logger.Info(cause.message(), "resources", strings.Join(gaps, ", "))
	}
}

// Err is not nil while a kind that planning cannot do without is unread or out of date.
func (m *mirror) Err() error {
	var refused []string
	var refusal error
	for _, f := range m.feeds {
		switch status := f.status(); {
		case !f.kind.Required() || status.err == nil:
		case status.access == forbidden:
			refused, refusal = append(refused, f.kind.Resource()), cmp.Or(refusal, status.err)
		default:
			return fmt.Errorf("cannot read %s from the cluster: %w", f.kind.Resource(), status.err)
		}
	}
	if refusal != nil {
		return fmt.Errorf("planning needs the right to list and watch %s: %w", strings.Join(refused, ", "), refusal)
	}
	return nil
}

// State returns the objects. Its lists are shared with other callers, and are
// built anew only for kinds that have changed.
func (m *mirror) State() *cluster.State {
	state := &cluster.State{}
	for _, f := range m.feeds {
		f.addTo(state)
	}
	return state
}

// Wake signals a new unschedulable pod, or a change in a workload's replicas.
func (m *mirror) Wake() <-chan struct{} { return m.wake }

func (m *mirror) signal() {
	select {
	case m.wake <- struct{}{}:
	default:
	}
}
