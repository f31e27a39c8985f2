package main

import (
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/tandem/tandem/internal/report"
)

const (
	// A terminal gets one line that is redrawn. A log gets a new one now and then.
	terminalPeriod = 500 * time.Millisecond
	logPeriod      = 10 * time.Second

	clearLine = "\r\x1b[K"
	// Without wrapping, a long line stays one line, which clearLine can erase.
	wrapOff, wrapOn = "\x1b[?7l", "\x1b[?7h"
)

// progress says on standard error what a slow command is doing, and nothing about a quick one.
type progress struct {
	out      io.Writer
	terminal bool
	stop     func()

	mu     sync.Mutex
	status string
	drawn  bool
}

// startProgress begins watching the clock. The caller calls stop, as often as it likes.
func startProgress(stderr io.Writer) *progress {
	p := &progress{out: stderr, terminal: isTerminal(stderr), status: "Reading the input"}
	period := logPeriod
	if p.terminal {
		period = terminalPeriod
	}
	done := make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() { p.drawEvery(period, done) })
	p.stop = sync.OnceFunc(func() {
		close(done)
		drawing.Wait()
		p.mu.Lock()
		defer p.mu.Unlock()
		p.erase()
	})
	return p
}

func (p *progress) show(status string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.status = status
}

// Write passes a message to standard error, in place of the progress line.
func (p *progress) Write(message []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.erase()
	return p.out.Write(message)
}

func (p *progress) drawEvery(period time.Duration, done <-chan struct{}) {
	started, ticks := time.Now(), time.Tick(period)
	for {
		select {
		case <-done:
			return
		case now := <-ticks:
			p.draw(now.Sub(started).Truncate(time.Second))
		}
	}
}

func (p *progress) draw(elapsed time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	line := fmt.Sprintf("%s (%s)", report.Printable(p.status), elapsed)
	if !p.terminal {
		fmt.Fprintln(p.out, line)
		return
	}
	fmt.Fprint(p.out, clearLine+wrapOff+line+wrapOn)
	p.drawn = true
}

func (p *progress) erase() {
	if p.drawn {
		fmt.Fprint(p.out, clearLine)
		p.drawn = false
	}
}
