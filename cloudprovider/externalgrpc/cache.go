package externalgrpc

import (
	"maps"
	"sync"
	"time"

	"k8s.io/utils/clock"
)

// lazy keeps the first value that was fetched without error.
type lazy[V any] struct {
	mu    sync.Mutex
	value *V
}

func (l *lazy[V]) get(fetch func() (V, error)) (V, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.value != nil {
		return *l.value, nil
	}
	value, err := fetch()
	if err == nil {
		l.value = &value
	}
	return value, err
}

func (l *lazy[V]) forget() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.value = nil
}

// expiring holds answers that outlive a loop.
type expiring[K comparable, V any] struct {
	clock   clock.PassiveClock
	mu      sync.Mutex
	entries map[K]entry[V]
}

type entry[V any] struct {
	value V
	until time.Time
}

func newExpiring[K comparable, V any](clock clock.PassiveClock) *expiring[K, V] {
	return &expiring[K, V]{clock: clock, entries: map[K]entry[V]{}}
}

func (e *expiring[K, V]) get(key K) (V, bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	found, ok := e.entries[key]
	return found.value, ok
}

func (e *expiring[K, V]) set(key K, value V, life time.Duration) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.entries[key] = entry[V]{value, e.clock.Now().Add(life)}
}

// all returns a copy of the entries.
func (e *expiring[K, V]) all() map[K]V {
	e.mu.Lock()
	defer e.mu.Unlock()
	values := make(map[K]V, len(e.entries))
	for key, found := range e.entries {
		values[key] = found.value
	}
	return values
}

func (e *expiring[K, V]) delete(key K) {
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.entries, key)
}

// sweep is the only way that entries expire, so none changes within a loop.
func (e *expiring[K, V]) sweep() {
	e.mu.Lock()
	defer e.mu.Unlock()
	now := e.clock.Now()
	maps.DeleteFunc(e.entries, func(_ K, found entry[V]) bool { return !now.Before(found.until) })
}

func (e *expiring[K, V]) clear() {
	e.mu.Lock()
	defer e.mu.Unlock()
	clear(e.entries)
}
