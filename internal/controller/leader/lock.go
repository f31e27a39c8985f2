package leader

import (
	"context"
	"fmt"
	"time"

	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// watchedLock ends the term sooner than the elector would. The elector keeps
// trying for a whole renew deadline, even after it has seen another holder or
// woken from a long pause, and by then two replicas are acting.
type watchedLock struct {
	resourcelock.Interface
	term     context.Context
	depose   context.CancelCauseFunc
	validity time.Duration
	// expiry is nil until the Lease is first held.
	expiry *time.Timer
}

// Get ends the term if the Lease names someone else.
func (l *watchedLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	ctx, cancel := l.bounded(ctx)
	defer cancel()
	record, raw, err := l.Interface.Get(ctx)
	if err == nil && l.expiry != nil && record.HolderIdentity != l.Identity() {
		l.depose(fmt.Errorf("%w: its holder is now %q", ErrLost, record.HolderIdentity))
	}
	return record, raw, err
}

// Create starts the term.
func (l *watchedLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Create)
}

// Update starts or extends the term.
func (l *watchedLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Update)
}

func (l *watchedLock) write(ctx context.Context, record resourcelock.LeaderElectionRecord, send func(context.Context, resourcelock.LeaderElectionRecord) error) error {
	if err := context.Cause(l.term); err != nil {
		return err
	}
	ctx, cancel := l.bounded(ctx)
	defer cancel()
	// The others start counting when the write lands, which is no sooner than now.
	sent := time.Now()
	if err := send(ctx, record); err != nil {
		return err
	}
	if l.expiry != nil {
		l.expiry.Stop()
	}
	l.expiry = time.AfterFunc(l.validity-time.Since(sent), func() {
		l.depose(fmt.Errorf("%w: it was not renewed for %s", ErrLost, l.validity))
	})
	return nil
}

// bounded leaves time for a second try after a request that hangs.
func (l *watchedLock) bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, l.validity/2)
}
