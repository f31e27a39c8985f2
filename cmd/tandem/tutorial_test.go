package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// A console block is a command and its output, in which a line of three dots stands for any lines.
func TestTheOutputInTheDocsIsReal(t *testing.T) {
	root, console := repository(t), regexp.MustCompile("(?s)```console\n(\\$ .*?\n)(.*?)```")
	for _, page := range []string{"README.md", "docs/tutorial.md"} {
		text, err := os.ReadFile(filepath.Join(root, page))
		if err != nil {
			t.Fatal(err)
		}
		blocks := console.FindAllStringSubmatch(string(text), -1)
		if len(blocks) == 0 {
			t.Errorf("%s shows no output", page)
		}
		for _, block := range blocks {
			run := exec.CommandContext(t.Context(), "tandem", commandsIn(block[1])[0]...)
			run.Dir, run.Env = root, append(os.Environ(), offline()...)
			out, err := run.Output()
			shown := strings.ReplaceAll(regexp.QuoteMeta(block[2]), `\.\.\.`+"\n", `(?:.*\n)*`)
			if err != nil || !regexp.MustCompile("^"+shown+"$").Match(out) {
				t.Errorf("%s: %s gave %v and\n%s\nbut the page shows\n%s", page, block[1], err, out, block[2])
			}
		}
	}
}
