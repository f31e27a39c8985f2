package harness

import "syscall"

// diesWithParent covers the ends that run no clean-up, such as a test's timeout.
func diesWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
