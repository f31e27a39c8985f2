// Package leader holds the Lease that gives one replica the right to act.
package leader

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// ErrLost says that the Lease ran out or went to another holder.
var ErrLost = errors.New("lost the leader Lease")

// Run waits for the Lease, or for ctx to end, and then calls lead. The term ends
// the moment that the Lease is in doubt, and not with ctx: a leader that is
// stopping keeps the Lease until lead has tidied up and returned.
func Run(ctx context.Context, client kubernetes.Interface, namespace string, config Config, lead func(term context.Context)) error {
	term, depose := context.WithCancelCause(context.WithoutCancel(ctx))
	defer depose(nil)
	if !config.Enabled {
		lead(term)
		return nil
	}

	identity, err := config.identity()
	if err != nil {
		return err
	}
	lock := &watchedLock{term: term, depose: depose, validity: config.RenewDeadline, Interface: &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: namespace, Name: config.Name},
		Client:     client.CoordinationV1(),
		LockConfig: resourcelock.ResourceLockConfig{Identity: identity},
	}}
	elected, stopped := make(chan struct{}), make(chan struct{})
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock:            lock,
		LeaseDuration:   config.LeaseDuration,
		RenewDeadline:   config.RenewDeadline,
		RetryPeriod:     config.RetryPeriod,
		ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(context.Context) { close(elected) },
			OnStoppedLeading: func() { depose(ErrLost); close(stopped) },
		},
	})
	if err != nil {
		return fmt.Errorf("leader election: %w", err)
	}

	electing, resign := context.WithCancel(term)
	go elector.Run(electing)
	defer func() {
		resign()
		<-stopped
	}()
	select {
	case <-ctx.Done():
		return nil
	case <-elected:
		lead(term)
		return context.Cause(term)
	}
}

// identity is the hostname in a pod, where that is unique and tools read it as the
// pod's name. Elsewhere two processes may share a host, and must not share a Lease.
func (c Config) identity() (string, error) {
	if c.Identity != "" {
		return c.Identity, nil
	}
	host, err := os.Hostname()
	if err != nil {
		return "", fmt.Errorf("naming the Lease's holder: %w", err)
	}
	if os.Getenv("KUBERNETES_SERVICE_HOST") != "" {
		return host, nil
	}
	return host + "_" + strings.ToLower(rand.Text()[:8]), nil
}
