// Tandem plans a Kubernetes cluster's replicas and nodes together, and prints the
// plan or carries it out. This package is only wiring.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"k8s.io/klog/v2"

	"github.com/tandem/tandem/internal/report"
)

// The exit statuses, beside 0.
const (
	exitFailed = 1
	exitUsage  = 2
	exitFailOn = 3
)

// exitError is an error with a status other than exitFailed.
type exitError struct {
	status int
	error
}

func (e exitError) Unwrap() error { return e.error }

func usageError(err error) error { return exitError{exitUsage, err} }

func usagef(format string, args ...any) error { return usageError(fmt.Errorf(format, args...)) }

func main() {
	root := newRoot()
	cmd, err := root.ExecuteC()
	klog.Flush()
	if err == nil {
		return
	}
	exit := exitError{exitFailed, err}
	errors.As(err, &exit)
	notify(root.ErrOrStderr(), "%v", err)
	if exit.status == exitUsage {
		fmt.Fprintf(root.ErrOrStderr(), "See '%s --help'.\n", cmd.CommandPath())
	}
	os.Exit(exit.status)
}

// notify writes a message for a person. It may quote the input, so it is made
// printable, and its later lines are indented.
func notify(stderr io.Writer, format string, args ...any) {
	lead := "tandem: "
	for line := range strings.SplitSeq(fmt.Sprintf(format, args...), "\n") {
		fmt.Fprintln(stderr, lead+report.Printable(line))
		lead = "        "
	}
}
