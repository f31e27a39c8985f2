//go:build !linux

package harness

import "syscall"

// Only Linux can tie a child to its parent. Elsewhere the clean-ups have to do.
func diesWithParent() *syscall.SysProcAttr { return nil }
