package source

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/tandem/tandem/internal/source/kinds"
)

const (
	// pageSize bounds how many untrimmed objects are in memory at once.
	pageSize    = 500
	pageTimeout = time.Minute
	// startAttempts lets a role that was bound a moment ago take effect.
	startAttempts = 4

	firstRetry = 500 * time.Millisecond
	// A kind that is forbidden or absent is asked for less often than one that fails.
	slowestRetry, slowestPoll = 5 * time.Second, 20 * time.Second
)

// access is whether the API server hands out a kind.
type access int

const (
	unknown access = iota
	granted
	forbidden
	absent
)

func (a access) message() string {
	switch a {
	case forbidden:
		return "Running without some optional reads; the right to list and watch them would add what is in brackets"
	case absent:
		return "The cluster does not serve some optional APIs; they are picked up when they appear"
	}
	return "Now reading an API that was not available before"
}

type status struct {
	access access
	// err is why the objects are missing or out of date.
	err error
}

// feed keeps one kind's objects up to date. It is its own reflector's store, so
// that nothing untrimmed is held, not even while listing.
type feed struct {
	kind     *kinds.Kind
	endpoint *kinds.Endpoint
	codec    *kinds.Codec
	wake     func()
	// settled is closed once the kind has been read, or given up for now.
	settled chan struct{}
	settle  sync.Once

	mutex   sync.Mutex
	current status
	objects store
	// listed waits between the end of a list and its commit.
	listed store
}

func (f *feed) status() status {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.current
}

func (f *feed) markSettled() { f.settle.Do(func() { close(f.settled) }) }

func (f *feed) run(ctx context.Context) {
	source := &listWatch{ListWatch: cache.ListWatch{
		ListWithContextFunc:  func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) { return f.listAndTell(ctx) },
		WatchFuncWithContext: f.watch,
	}}
	reflector := cache.NewReflectorWithOptions(source, nil, f, cache.ReflectorOptions{
		Name: f.kind.Resource(), TypeDescription: f.kind.Name,
		Backoff: &wait.Backoff{Duration: firstRetry, Factor: 2, Jitter: 0.2, Steps: 10, Cap: slowestRetry},
	})
	pause := firstRetry
	for attempt := 1; ; attempt++ {
		err := reflector.ListAndWatchWithContext(ctx)
		if !f.kind.Required() || attempt >= startAttempts {
			f.markSettled()
		}
		switch {
		case err == nil:
			pause = firstRetry
		case accessOf(err) == unknown:
			pause = min(pause, slowestRetry)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait.Jitter(pause, 0.2)):
		}
		pause = min(2*pause, slowestPoll)
	}
}

// listWatch keeps the reflector from streaming the first list, which would get
// past the store and its sharing of pods' parts.
type listWatch struct {
	cache.ListWatch
}

// IsWatchListSemanticsUnSupported is asked by the reflector.
func (*listWatch) IsWatchListSemanticsUnSupported() bool { return true }

// listAndTell logs a kind that comes or goes after the start.
func (f *feed) listAndTell(ctx context.Context) (runtime.Object, error) {
	before := f.status().access
	list, err := f.list(ctx)
	now := granted
	if err != nil {
		now = accessOf(err)
	}
	if before != unknown && now != unknown && now != before && !f.kind.Required() {
		klog.FromContext(ctx).Info(now.message(), "resources", f.kind.Resource()+" ("+f.kind.Adds+")")
	}
	return list, err
}

// list reads every page into f.listed, and returns only the resource version.
func (f *feed) list(ctx context.Context) (runtime.Object, error) {
	var listed []reading
	options := metav1.ListOptions{Limit: pageSize}
	for {
		page, err := f.page(ctx, options, &listed)
		if err != nil {
			f.fail(err)
			return nil, err
		}
		if options.Continue = page.GetContinue(); options.Continue == "" {
			f.mutex.Lock()
			defer f.mutex.Unlock()
			f.listed = newStore(listed)
			return &metav1.List{ListMeta: metav1.ListMeta{ResourceVersion: page.GetResourceVersion()}}, nil
		}
	}
}

func (f *feed) page(ctx context.Context, options metav1.ListOptions, listed *[]reading) (metav1.ListInterface, error) {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	page, err := f.endpoint.List(ctx, options)
	if err != nil {
		return nil, err
	}
	// Each item gets its own allocation, or one pod that lives on would hold its whole page.
	err = meta.EachListItemWithAlloc(page, func(item runtime.Object) error {
		read := f.read(item)
		if len(*listed) > 0 {
			read.shareWith((*listed)[len(*listed)-1])
		}
		*listed = append(*listed, read)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return meta.ListAccessor(page)
}

func (f *feed) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	events, err := f.endpoint.Watch(ctx, options)
	f.mutex.Lock()
	defer f.mutex.Unlock()
	// With the right to list but not to watch, listing again and again keeps the objects fresh enough.
	if !apierrors.IsForbidden(err) {
		f.current.err = err
	}
	// Only now can no change be missed, by a client that cannot resume from a resource version.
	f.markSettled()
	return events, err
}

// fail keeps the last objects through an outage, but not of a kind that has been taken away.
func (f *feed) fail(err error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.current.err = err
	if access := accessOf(err); access != unknown {
		f.current.access = access
		if !f.kind.Required() {
			f.objects = store{}
		}
	}
}

func accessOf(err error) access {
	switch {
	case apierrors.IsForbidden(err):
		return forbidden
	case apierrors.IsNotFound(err), apierrors.IsMethodNotSupported(err):
		return absent
	}
	return unknown
}
