package main

import (
	"bytes"
	"os"
	"testing"
	"testing/synctest"
	"time"
)

func TestColorNeedsATerminalAndConsent(t *testing.T) {
	terminal, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	if err != nil {
		t.Skipf("skipped: no pseudo-terminal: %v", err)
	}
	defer terminal.Close()
	t.Setenv("TERM", "xterm")
	t.Setenv("NO_COLOR", "")
	if !isTerminal(terminal) {
		t.Skip("skipped: this system's /dev/ptmx is not itself a terminal")
	}
	if !wantsColor(terminal) || wantsColor(&bytes.Buffer{}) {
		t.Error("color should go to the terminal alone")
	}
	t.Setenv("NO_COLOR", "1")
	if wantsColor(terminal) {
		t.Error("NO_COLOR is not honoured")
	}
}

func TestProgressSpeaksOnlyOfSlowWork(t *testing.T) {
	for work, want := range map[time.Duration]string{
		9 * time.Second:  "",
		25 * time.Second: "Reading \\x1b[2J.yaml (10s)\nReading \\x1b[2J.yaml (20s)\n",
	} {
		synctest.Test(t, func(t *testing.T) {
			var stderr bytes.Buffer
			p := startProgress(&stderr)
			p.show("Reading \x1b[2J.yaml")
			time.Sleep(work)
			p.stop()
			if stderr.String() != want {
				t.Errorf("after %s: got %q, want %q", work, &stderr, want)
			}
		})
	}
}

func TestAMessageReplacesTheProgressLine(t *testing.T) {
	var stderr bytes.Buffer
	p := &progress{out: &stderr, terminal: true, status: "Reading"}
	p.draw(time.Second)
	notify(p, "a\nb")
	if want := clearLine + wrapOff + "Reading (1s)" + wrapOn + clearLine + "tandem: a\n        b\n"; stderr.String() != want {
		t.Errorf("got %q, want %q", &stderr, want)
	}
}
