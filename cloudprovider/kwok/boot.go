package kwok

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/klog/v2"
)

const (
	// bootBatch bounds how long booting keeps the lock from the main loop.
	bootBatch      = 20
	bootTimeout    = time.Minute
	bootRetryDelay = 5 * time.Second
)

func (p *provider) wakeBootLoop() {
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

// bootLoop knows of no order before the first Refresh, so a standby boots nothing.
func (p *provider) bootLoop(ctx context.Context) {
	var due <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-p.wake:
		case <-due:
		}
		due = nil
		if err := p.bootDue(ctx); err != nil && ctx.Err() == nil {
			klog.ErrorS(err, "Cannot boot kwok nodes", "retryIn", bootRetryDelay)
			due = time.After(bootRetryDelay)
		} else if next, ok := p.nextDue(); ok {
			due = time.After(time.Until(next))
		}
	}
}

func (p *provider) nextDue() (next time.Time, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, due := range p.orders {
		if !ok || due.Before(next) {
			next, ok = due, true
		}
	}
	return next, ok
}

// bootDue closes an order only once its node is whole, so that a successor
// finishes what a crash interrupted.
func (p *provider) bootDue(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, bootTimeout)
	defer cancel()
	p.mu.Lock()
	defer p.mu.Unlock()
	var closed []string
	var errs []error
	for name, due := range p.orders {
		if len(closed)+len(errs) == bootBatch {
			break
		}
		if time.Now().Before(due) {
			continue
		}
		// The order of a group that is no longer declared is dropped.
		if g := p.groups[groupOf(name)]; g != nil {
			if err := p.createNode(ctx, name, g.template); err != nil {
				errs = append(errs, fmt.Errorf("node %s: %w", name, err))
				continue
			}
			p.nodes.Insert(name)
		}
		closed = append(closed, name)
	}
	return errors.Join(append(errs, p.changeOrders(ctx, nil, closed))...)
}
