package files

import (
	"cmp"
	"context"
	"runtime"
	"sync"
	"sync/atomic"
)

// mapParallel applies convert to every input on all cores and keeps their order. The
// error is that of the first input to have one, however the work was shared.
func mapParallel[In, Out any](ctx context.Context, inputs []In, convert func(In) (Out, error)) ([]Out, error) {
	outputs, errs := make([]Out, len(inputs)), make([]error, len(inputs))
	var next atomic.Int64
	var failed atomic.Bool
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), len(inputs)) {
		workers.Go(func() {
			for !failed.Load() && ctx.Err() == nil {
				i := int(next.Add(1)) - 1
				if i >= len(inputs) {
					return
				}
				if outputs[i], errs[i] = convert(inputs[i]); errs[i] != nil {
					failed.Store(true)
				}
			}
		})
	}
	workers.Wait()
	if err := cmp.Or(cmp.Or(errs...), ctx.Err()); err != nil {
		return nil, err
	}
	return outputs, nil
}
