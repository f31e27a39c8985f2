package flags

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tandem/tandem/internal/testing/golden"
)

func TestTheDocsPageIsTheTable(t *testing.T) {
	golden.Check(t, "../../docs/flags.md", page(New()))
}

const pageIntroduction = `# Flags

Tandem parses every flag of Cluster Autoscaler 1.36, and those removed before it or added since. The flags that belong
to one command, such as ~-f~ and ~--explain~, are in [commands.md](commands.md).

- ~_~ and ~-~ are the same in a name. A boolean takes its value after ~=~, as in ~--scale-down-enabled=false~.
- A *repeated* flag takes one item each time, and never splits on commas. A *csv* flag splits.
- Every command accepts every flag, so a deployment's arguments can be pasted after ~tandem plan~.
- A flag without effect costs one log line. A bad value, or a flag that asks for something Tandem lacks, stops
  start-up with exit status 2.
- **Bold** flags are Tandem's own. Remove them before swapping back to Cluster Autoscaler.

This page is generated from the table in ~internal/flags~ by ~make generate~.
`

func page(f *Flags) string {
	var out strings.Builder
	out.WriteString(strings.ReplaceAll(pageIntroduction, "~", "`"))
	for _, t := range f.topics {
		last := "Meaning"
		if fate := t.flags[0].fate; fate == ignored || fate == refused {
			last = "Why"
		}
		fmt.Fprintf(&out, "\n## %s\n\n| Flag | Type | Default | %s |\n|---|---|---|---|\n", t.title, last)
		for _, row := range t.flags {
			name, initial := "`--"+row.name+"`", row.value.initial
			if row.fate == added {
				name = "**" + name + "**"
			}
			if initial != "" {
				initial = "`" + initial + "`"
			}
			fmt.Fprintf(&out, "| %s | %s | %s | %s |\n", name, row.value.kind, initial, row.help)
		}
	}
	return out.String()
}
