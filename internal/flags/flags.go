// Package flags holds the flags that Tandem's commands share: Cluster Autoscaler's
// and Tandem's own. One table drives parsing, help and the docs page.
package flags

import (
	"fmt"
	"strings"

	"github.com/spf13/pflag"
)

// topic is one part of the table.
type topic struct {
	title string
	scope Scope
	flags []flag
}

// Scope says where a topic's flags matter. They all parse everywhere, so that a
// deployment's arguments can be pasted after any command.
type Scope int

// The scopes.
const (
	// Reading flags choose the cluster and the cloud.
	Reading Scope = iota
	// Planning flags change what a plan says.
	Planning
	// Running flags matter to the controller alone.
	Running
	// unlisted flags are left out of --help.
	unlisted
)

// flag is one row of the table.
type flag struct {
	name  string
	value *value
	// help says what a working flag does, and otherwise why it does nothing.
	help string
	fate fate
}

// fate is what Tandem does about a flag.
type fate int

const (
	// works: the flag has its meaning in Cluster Autoscaler.
	works fate = iota
	// added: the flag is Tandem's own.
	added
	// ignored: the flag is accepted with one log line.
	ignored
	// refused: any value but the default asks for something that Tandem lacks.
	refused
)

// Flags is the table, bound to its Settings.
type Flags struct {
	settings Settings
	topics   []topic
}

// New returns the flags at their defaults.
func New() *Flags {
	f := &Flags{settings: defaultSettings()}
	s := &f.settings
	f.topics = []topic{
		clusterFlags(s),
		providerFlags(s),
		autoscalerFlags(s),
		predictFlags(s),
		demandFlags(s),
		growthFlags(s),
		requestFlags(s),
		groupFlags(s),
		shrinkFlags(s),
		consolidationFlags(s),
		loopFlags(s),
		drainFlags(s),
		leaderFlags(s),
		statusFlags(s),
		loggingFlags(s),
		klogFlags(s),
		alwaysOnFlags(),
		ignoredFlags(),
		refusedFlags(),
	}
	return f
}

// Normalize makes `_` and `-` the same in a flag's name.
func Normalize(_ *pflag.FlagSet, name string) pflag.NormalizedName {
	return pflag.NormalizedName(strings.ReplaceAll(name, "_", "-"))
}

// AddTo adds every flag to a set. They are hidden there, because Usage lists them by topic.
func (f *Flags) AddTo(set *pflag.FlagSet) {
	set.SetNormalizeFunc(Normalize)
	for row := range f.rows {
		row.addTo(set).Hidden = true
	}
}

func (row flag) addTo(set *pflag.FlagSet) *pflag.Flag {
	shorthand := ""
	if row.name == "v" {
		shorthand = "v"
	}
	added := set.VarPF(row.value, row.name, shorthand, row.help)
	added.DefValue = row.value.initial
	if row.value.kind == kindBool {
		added.NoOptDefVal = "true"
	}
	return added
}

func (f *Flags) rows(yield func(flag) bool) {
	for _, t := range f.topics {
		for _, row := range t.flags {
			if !yield(row) {
				return
			}
		}
	}
}

// Given reports whether the command line had the named flag.
func (f *Flags) Given(name string) bool {
	for row := range f.rows {
		if row.name == name {
			return row.value.given
		}
	}
	return false
}

// Varies reports whether a replay can try several values of the named flag: it is a setting of the loop, and a second value replaces the first.
func (f *Flags) Varies(name string) bool {
	for _, t := range f.topics {
		for _, row := range t.flags {
			if row.name == name {
				return t.scope != Reading && row.fate <= added && row.value.kind != "repeated" && row.value.kind != "csv" && !strings.HasSuffix(name, "-file")
			}
		}
	}
	return false
}

// Usage lists by topic the flags up to a scope, wrapped to a width unless that is zero.
func (f *Flags) Usage(upTo Scope, width int) string {
	var out strings.Builder
	for _, t := range f.topics {
		if t.scope > upTo {
			continue
		}
		set := pflag.NewFlagSet(t.title, pflag.ContinueOnError)
		set.SortFlags = false
		for _, row := range t.flags {
			row.help = plain(row.help)
			row.addTo(set)
		}
		fmt.Fprintf(&out, "\n%s:\n%s", t.title, set.FlagUsagesWrapped(width))
	}
	return out.String()
}
