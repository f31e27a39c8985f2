package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/report"
)

// outputFlags say how a report is written, and when it fails the command.
type outputFlags struct {
	format  report.Format
	all     bool
	grouped bool
	failOn  threshold
	// ignored are the codes that --fail-on passes over.
	ignored []plan.FindingCode
}

// threshold is a value of --fail-on. Each includes the one before.
type threshold int

const (
	failNever threshold = iota
	failOnUnplaced
	failOnWarning
)

func (out *outputFlags) addTo(set *pflag.FlagSet) {
	out.format = report.Text
	set.VarP(one(&out.format, "format", string(out.format), report.ParseFormat), "output", "o", "text, json, yaml, markdown or html.")
	set.BoolVar(&out.all, "all", false, "List every row and every distinct reason, however many.")
	set.Var(&parsedFlag{kind: "level", set: out.raiseThreshold}, "fail-on", "Exit with status 3 if a pod is unplaced ('unplaced'), or also if there is a warning ('warning').")
	set.Var(&parsedFlag{kind: "code", set: out.ignore}, "ignore-finding", "Have --fail-on pass over the findings with this code; repeatable.")
	set.BoolVar(&out.grouped, "grouped", false, "In JSON and YAML, tell the reasons of unplaced pods once for all the pods and groups that share them.")
}

var findingCode = regexp.MustCompile(`^[A-Z][A-Za-z0-9]*$`)

func (out *outputFlags) ignore(codes string) error {
	for code := range strings.SplitSeq(codes, ",") {
		if code = strings.TrimSpace(code); !findingCode.MatchString(code) {
			return errors.New("must be a finding's code, such as PDBAllowsNoEviction")
		}
		out.ignored = append(out.ignored, plan.FindingCode(code))
	}
	return nil
}

func (out *outputFlags) raiseThreshold(levels string) error {
	for level := range strings.SplitSeq(levels, ",") {
		named, known := map[string]threshold{"unplaced": failOnUnplaced, "warning": failOnWarning}[level]
		if !known {
			return errors.New("must be unplaced or warning")
		}
		out.failOn = max(out.failOn, named)
	}
	return nil
}

// verdict applies --fail-on.
func (out *outputFlags) verdict(unplaced int, findings []plan.Finding) error {
	var codes []string
	for _, f := range findings {
		if f.Severity == plan.SeverityWarning && !slices.Contains(out.ignored, f.Code) {
			codes = append(codes, string(f.Code))
		}
	}
	switch warnings := len(codes); {
	case out.failOn >= failOnUnplaced && unplaced > 0:
		return exitError{exitFailOn, fmt.Errorf("--fail-on is met: unplaced pods: %d", unplaced)}
	case out.failOn >= failOnWarning && warnings > 0:
		return exitError{exitFailOn, fmt.Errorf("--fail-on is met: warnings: %d (%s)", warnings, strings.Join(slices.Compact(codes), ", "))}
	}
	return nil
}

// writeReport ends the progress line, and writes the report to standard output.
func writeReport[R report.Report](cmd *cobra.Command, out *outputFlags, progress *progress, r R) error {
	progress.stop()
	stdout := cmd.OutOrStdout()
	return report.Write(stdout, r, report.Options{Format: out.format, All: out.all, Grouped: out.grouped, Width: terminalWidth(stdout), Color: wantsColor(stdout)})
}

func wantsColor(w io.Writer) bool { return isTerminal(w) && os.Getenv("NO_COLOR") == "" }

// isTerminal reports whether w shows escape sequences to a person.
func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// terminalWidth is zero for anything but a terminal.
func terminalWidth(w io.Writer) int {
	if file, ok := w.(*os.File); ok {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil {
			return width
		}
	}
	return 0
}
