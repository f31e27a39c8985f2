package transcripts

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tandem/tandem/internal/testing/golden"
)

const indent = "    "

func TestTranscripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no transcripts: %v", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			script, err := os.ReadFile(path)
			must(t, err)
			played := play(newDriver(t), string(script))
			golden.Check(t, path, played)

			// So today's format loses nothing, and a kept memory is worth as much as today's.
			saving := newDriver(t)
			saving.ownMemory = true
			if diff := cmp.Diff(played, play(saving, string(script))); diff != "" {
				t.Errorf("a memory that is saved and read in each loop changes the outcome (-as written +saved):\n%s", diff)
			}
		})
	}
}

// play returns the script with the output that its commands give now.
func play(d *driver, script string) string {
	var played strings.Builder
	for line := range strings.Lines(script) {
		if strings.HasPrefix(line, indent) {
			continue
		}
		played.WriteString(line)
		if words := strings.Fields(line); len(words) > 0 && !strings.HasPrefix(line, "#") {
			for _, output := range d.run(parse(d.t, words)) {
				played.WriteString(indent + output + "\n")
			}
		}
	}
	return played.String()
}

// command is a line of the form VERB [NAME]... [OPTION=VALUE]...
type command struct {
	t       *testing.T
	verb    string
	names   []string
	options map[string]string
}

func parse(t *testing.T, words []string) command {
	c := command{t: t, verb: words[0], options: map[string]string{}}
	for _, word := range words[1:] {
		if key, value, isOption := strings.Cut(word, "="); isOption {
			c.options[key] = value
		} else {
			c.names = append(c.names, word)
		}
	}
	return c
}

func (c command) number(option string) float64 {
	number, err := strconv.ParseFloat(c.options[option], 64)
	must(c.t, err)
	return number
}

func (c command) duration() time.Duration {
	duration, err := time.ParseDuration(c.names[0])
	must(c.t, err)
	return duration
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
