package pace

import "context"

// Latest hands values from one goroutine to a slower one, which sees only the newest.
type Latest[T any] chan T

// NewLatest returns an empty Latest.
func NewLatest[T any]() Latest[T] { return make(Latest[T], 1) }

// Put replaces the waiting value, if there is one. It never blocks.
func (l Latest[T]) Put(value T) {
	select {
	case <-l:
	default:
	}
	l <- value
}

// Each calls handle with every value that it finds waiting, until ctx ends.
func (l Latest[T]) Each(ctx context.Context, handle func(T)) {
	for ctx.Err() == nil {
		select {
		case value := <-l:
			handle(value)
		case <-ctx.Done():
		}
	}
}
