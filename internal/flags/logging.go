package flags

import (
	"errors"
	goflag "flag"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	logsapi "k8s.io/component-base/logs/api/v1"
	jsonlogs "k8s.io/component-base/logs/json"
	"k8s.io/klog/v2"
)

// Logging holds the logging flags.
type Logging struct {
	Format         string
	Verbosity      int
	FlushFrequency time.Duration
	// klog holds klog's own flags, by klog's names for them.
	klog map[string]*value
}

func defaultLogging() Logging {
	return Logging{Format: logsapi.DefaultLogFormat, FlushFrequency: logsapi.LogFlushFreqDefault, klog: map[string]*value{}}
}

func loggingFlags(s *Settings) topic {
	l := &s.Logging
	return topic{"Logging", Running, []flag{
		l.passed("v", count(&l.Verbosity), "Verbosity."),
		{"logging-format", oneOf(&l.Format, logsapi.DefaultLogFormat, logsapi.JSONLogFormat), "`text` or `json`.", works},
		l.passed("stderrthreshold", severity(), "Lowest severity written to standard error."),
	}}
}

func klogFlags(s *Settings) topic {
	l := &s.Logging
	return topic{"Log files and headers, for the text format", unlisted, []flag{
		l.passed("logtostderr", boolean(new(true)), "Log to standard error, not to files."),
		l.passed("alsologtostderr", boolean(new(false)), "Log to standard error as well as to files."),
		l.passed("alsologtostderrthreshold", severity(), "Lowest severity copied there."),
		l.passed("legacy-stderr-threshold-behavior", boolean(new(false)), "Ignore `--stderrthreshold` under `--logtostderr`."),
		l.passed("log-dir", text(new("")), "Folder for log files."),
		l.passed("log-file", text(new("")), "Path of the one log file."),
		l.passed("log-file-max-size", count(new(1800)), "Its greatest size in megabytes; 0 is no limit."),
		{"log-flush-frequency", positiveDuration(&l.FlushFrequency), "Longest time between flushes.", works},
		l.passed("one-output", boolean(new(false)), "Write a line only to the file of its own severity."),
		l.passed("skip-headers", boolean(new(false)), "Leave out each line's header."),
		l.passed("skip-log-headers", boolean(new(false)), "Leave out each file's header."),
		l.passed("add-dir-header", boolean(new(false)), "Add the source file's folder to each header."),
		l.passed("vmodule", text(new("")), "`PATTERN=LEVEL,...` sets the verbosity by source file."),
		l.passed("log-backtrace-at", text(new("")), "Log a stack trace at `FILE:LINE`."),
	}}
}

// passed is a row whose value Start hands to klog.
func (l *Logging) passed(name string, v *value, help string) flag {
	l.klog[strings.ReplaceAll(name, "-", "_")] = v
	return flag{name, v, help, works}
}

func severity() *value {
	return custom("severity", "INFO", func(text string) error {
		_, notNumber := strconv.ParseInt(text, 10, 32)
		if notNumber != nil && !slices.Contains([]string{"INFO", "WARNING", "ERROR", "FATAL"}, strings.ToUpper(text)) {
			return errors.New("must be INFO, WARNING, ERROR, FATAL or a number")
		}
		return nil
	})
}

// Start configures klog for the whole process. JSON goes to stderr; klog writes text to the process's own.
func (l Logging) Start(stderr io.Writer) error {
	klogFlags := goflag.NewFlagSet("klog", goflag.ContinueOnError)
	klog.InitFlags(klogFlags)
	for name, v := range l.klog {
		if err := klogFlags.Set(name, v.String()); err != nil {
			return fmt.Errorf("invalid argument %q for --%s: %w", v, Normalize(nil, name), err)
		}
	}
	if l.Format == logsapi.JSONLogFormat {
		config := logsapi.LoggingConfiguration{Verbosity: logsapi.VerbosityLevel(l.Verbosity)}
		logger, control := jsonlogs.Factory{}.Create(config, logsapi.LoggingOptions{ErrorStream: stderr})
		klog.SetLoggerWithOptions(logger, klog.ContextualLogger(true), klog.FlushLogger(control.Flush))
	}
	klog.StartFlushDaemon(l.FlushFrequency)
	return nil
}
