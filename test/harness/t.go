package harness

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"sync"
	"syscall"
)

// T is the part of testing.TB that the harness needs, so that programs can use it too.
type T interface {
	Helper()
	Context() context.Context
	Logf(format string, args ...any)
	Fatalf(format string, args ...any)
	Failed() bool
	Cleanup(func())
	TempDir() string
}

// Main runs a program's body as a test would be run, cleans up even after an
// interrupt, and exits.
func Main(body func(T)) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	ok := run(ctx, body)
	stop()
	if !ok {
		os.Exit(1)
	}
}

// Scope runs a body and then its clean-ups. Its failure is the parent's.
func Scope(parent T, body func(T)) {
	if !run(parent.Context(), body) {
		parent.Fatalf("stopped")
	}
}

func run(parent context.Context, body func(T)) bool {
	ctx, cancel := context.WithCancel(parent)
	p := &program{ctx: ctx, parent: parent}
	var done sync.WaitGroup
	done.Go(func() { body(p) })
	done.Wait()
	cancel()
	for _, cleanup := range slices.Backward(p.cleanups) {
		cleanup()
	}
	return !p.failed && parent.Err() == nil
}

type program struct {
	ctx, parent context.Context
	failed      bool
	cleanups    []func()
}

func (p *program) Helper()                  {}
func (p *program) Context() context.Context { return p.ctx }
func (p *program) Failed() bool             { return p.failed }
func (p *program) Cleanup(cleanup func())   { p.cleanups = append(p.cleanups, cleanup) }

func (p *program) Logf(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

// Fatalf is silent after an interrupt, whose errors are of no interest.
func (p *program) Fatalf(format string, args ...any) {
	if p.parent.Err() == nil {
		p.failed = true
		p.Logf(format, args...)
	}
	runtime.Goexit()
}

func (p *program) TempDir() string {
	dir, err := os.MkdirTemp("", "tandem-")
	Must(p, err)
	p.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// Must ends the test on an error.
func Must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}
