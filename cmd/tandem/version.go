package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
)

// version is set by the linker in a release: -ldflags "-X main.version=v1.2.3".
var version string

// build tells which build this is.
type build struct {
	version, commit, kubernetes string
	modified                    bool
}

func buildVersion() build {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		info = &debug.BuildInfo{}
	}
	return describeBuild(version, info)
}

func describeBuild(linked string, info *debug.BuildInfo) build {
	b := build{version: cmp.Or(linked, strings.Trim(info.Main.Version, "()"), "devel")}
	for _, setting := range info.Settings {
		switch setting.Key {
		case "vcs.revision":
			b.commit = setting.Value[:min(len(setting.Value), 12)]
		case "vcs.modified":
			b.modified = setting.Value == "true"
		}
	}
	for _, module := range info.Deps {
		if module.Path == "k8s.io/kubernetes" {
			b.kubernetes = module.Version
		}
	}
	return b
}

func (b build) String() string {
	var facts []string
	if b.commit != "" {
		facts = append(facts, "commit "+b.commit)
	}
	if b.modified {
		facts = append(facts, "modified")
	}
	if b.kubernetes != "" {
		facts = append(facts, "scheduler "+b.kubernetes)
	}
	facts = append(facts, runtime.Version(), runtime.GOOS+"/"+runtime.GOARCH)
	return fmt.Sprintf("tandem %s (%s)", b.version, strings.Join(facts, ", "))
}

func newVersion() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print which build this is",
		Args:  noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), buildVersion())
			return err
		},
	}
}
