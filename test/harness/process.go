package harness

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

// Process is a child that dies with the test.
type Process struct {
	t       T
	name    string
	cmd     *exec.Cmd
	logFile string
	done    chan struct{}
	mayExit atomic.Bool
}

// StartProcess runs a command with these additions to the environment. If the
// test fails, the end of the command's output is printed.
func StartProcess(t T, name string, env []string, command ...string) *Process {
	t.Helper()
	p, err := spawn(t, name, filepath.Join(t.TempDir(), "log"), env, command)
	Must(t, err)
	t.Cleanup(p.finish)
	return p
}

// spawn may be called from any goroutine.
func spawn(t T, name, logFile string, env, command []string) (*Process, error) {
	p := &Process{t: t, name: name, logFile: logFile, done: make(chan struct{})}
	log, err := os.Create(p.logFile)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	p.cmd = exec.Command(command[0], command[1:]...)
	p.cmd.Env = append(os.Environ(), env...)
	p.cmd.Stdout, p.cmd.Stderr, p.cmd.SysProcAttr = log, log, diesWithParent()
	started := make(chan error)
	go func() {
		// The parent whose death counts is this thread, so it must outlive the child.
		runtime.LockOSThread()
		defer close(p.done)
		started <- p.cmd.Start()
		_ = p.cmd.Wait()
	}()
	return p, <-started
}

func (p *Process) finish() {
	p.Kill()
	if p.t.Failed() {
		p.t.Logf("--- the end of the log of %s\n%s", p.name, p.logTail())
	}
}

// PID is the process's ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Kill ends the process with no chance to tidy up, and waits for that.
func (p *Process) Kill() {
	p.mayExit.Store(true)
	_ = p.cmd.Process.Kill()
	<-p.done
}

// Stop sends SIGTERM and returns the exit status.
func (p *Process) Stop() int {
	p.t.Helper()
	p.mayExit.Store(true)
	_ = p.cmd.Process.Signal(syscall.SIGTERM)
	return p.Wait()
}

// Wait returns the exit status of a process that is expected to end.
func (p *Process) Wait() int {
	p.t.Helper()
	p.mayExit.Store(true)
	select {
	case <-p.done:
	case <-time.After(Patience):
		p.t.Fatalf("%s is still running after %s", p.name, Patience)
	}
	return p.cmd.ProcessState.ExitCode()
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Log returns all output so far.
func (p *Process) Log() string {
	data, err := os.ReadFile(p.logFile)
	if err != nil {
		return err.Error()
	}
	return string(data)
}

// logTail is short for Kubernetes' servers, which are rarely at fault.
func (p *Process) logTail() string {
	keep := 100
	if !p.mayBeAtFault() {
		keep = 5
	}
	lines := strings.SplitAfter(p.Log(), "\n")
	return strings.Join(lines[max(0, len(lines)-keep):], "")
}

func (p *Process) mayBeAtFault() bool {
	server := p.name == "etcd" || strings.HasPrefix(p.name, "kube")
	return !server || p.cmd.ProcessState.Exited()
}

// FreeAddress returns a loopback host and port that nothing listens on. The port
// is below those that the kernel hands out, so no connection takes it meanwhile.
func FreeAddress(t T) string {
	t.Helper()
	var err error
	for range 100 {
		address := fmt.Sprintf("127.0.0.1:%d", 12000+rand.IntN(20000))
		var listener net.Listener
		if listener, err = net.Listen("tcp", address); err == nil {
			Must(t, listener.Close())
			return address
		}
	}
	t.Fatalf("no free port: %v", err)
	return ""
}

// WriteFile saves a temporary file and returns its path.
func WriteFile(t T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}
