package api

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	concurrentCalls = 4
	firstRetry      = 10 * time.Second
	longestRetry    = 30 * time.Minute
	// lookupTimeout bounds one look-up, retries included. A private subnet may have no route to a service.
	lookupTimeout = 15 * time.Second
	// lastingAfter is how long a look-up that has never worked may fail before it is done without.
	lastingAfter = 2 * time.Minute
)

// cache keeps answers for a time, and keeps an old answer when asking again fails.
type cache[K comparable, V any] struct {
	ttl     time.Duration
	timeout time.Duration
	batch   int
	fetch   func(context.Context, []K) (map[K]V, error)
	entries map[K]entry[V]
}

type entry[V any] struct {
	value V
	known bool
	// err is from the last attempt, and wait is the pause that it earned.
	err  error
	wait time.Duration
	// failingSince is the first of the failed attempts in a row.
	failingSince time.Time
	due          time.Time
}

func newCache[K comparable, V any](ttl time.Duration, batch int, fetch func(context.Context, []K) (map[K]V, error)) *cache[K, V] {
	return &cache[K, V]{ttl: ttl, timeout: lookupTimeout, batch: batch, fetch: fetch, entries: map[K]entry[V]{}}
}

// newSingleCache is for an API that describes one thing at a time.
func newSingleCache[K comparable, V any](ttl time.Duration, fetch func(context.Context, K) (V, error)) *cache[K, V] {
	return newCache(ttl, 1, func(ctx context.Context, keys []K) (map[K]V, error) {
		value, err := fetch(ctx, keys[0])
		return map[K]V{keys[0]: value}, err
	})
}

// load fetches the keys that are due, zero keys aside, and forgets all others.
func (c *cache[K, V]) load(ctx context.Context, keys []K, now time.Time) {
	var zero K
	var due []K
	wanted := map[K]bool{}
	for _, key := range keys {
		if key != zero && !wanted[key] && !now.Before(c.entries[key].due) {
			due = append(due, key)
		}
		wanted[key] = true
	}
	maps.DeleteFunc(c.entries, func(key K, _ entry[V]) bool { return !wanted[key] })

	// Once the service has been silent, the other batches do not wait for it in turn.
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	var mu sync.Mutex
	var calls errgroup.Group
	calls.SetLimit(concurrentCalls)
	for batch := range slices.Chunk(due, c.batch) {
		calls.Go(func() error {
			call, cancel := context.WithTimeout(ctx, c.timeout)
			defer cancel()
			values, err := c.fetch(call, batch)
			if err != nil && call.Err() != nil {
				giveUp(fmt.Errorf("no answer within %s", c.timeout))
				err = context.Cause(ctx)
			}
			mu.Lock()
			defer mu.Unlock()
			c.store(batch, values, err, now)
			return nil
		})
	}
	_ = calls.Wait() // Failures are kept with their entries.
}

func (c *cache[K, V]) store(batch []K, values map[K]V, err error, now time.Time) {
	// Jitter spreads the batches of a large account over several loops.
	expiry := now.Add(c.ttl - rand.N(c.ttl/10))
	for _, key := range batch {
		value, found := values[key]
		if err == nil && found {
			c.entries[key] = entry[V]{value: value, known: true, due: expiry}
			continue
		}
		e := c.entries[key]
		if e.err = err; err == nil {
			e.err = ErrMissing
		}
		if e.failingSince = cmp.Or(e.failingSince, now); now.Sub(e.failingSince) >= lastingAfter && !Lasting(e.err) {
			e.err = fmt.Errorf("%w; %w", e.err, errKeepsFailing)
		}
		e.wait = min(max(2*e.wait, firstRetry), longestRetry, c.ttl)
		e.due = now.Add(e.wait)
		c.entries[key] = e
	}
}

func (c *cache[K, V]) get(key K) (V, error) {
	e, loaded := c.entries[key]
	switch {
	case e.known:
		return e.value, nil
	case !loaded:
		return e.value, ErrMissing
	default:
		return e.value, e.err
	}
}
