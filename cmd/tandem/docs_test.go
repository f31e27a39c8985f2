package main

import (
	"io/fs"
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

// TestTheCommandsInTheDocsWork runs each one that needs only the repository, and parses the rest.
func TestTheCommandsInTheDocsWork(t *testing.T) {
	root, seen, ran := repository(t), map[string]bool{}, 0
	for page, text := range pages(t, root) {
		for _, args := range commandsIn(text) {
			line := "tandem " + strings.Join(args, " ")
			if seen[line] {
				continue
			}
			seen[line] = true
			cmd, rest, err := newRoot().Find(args)
			if err == nil {
				cmd.InitDefaultHelpFlag()
				cmd.InitDefaultVersionFlag()
				err = cmd.ParseFlags(rest)
			}
			if err == nil {
				err = cmd.ValidateArgs(cmd.Flags().Args())
			}
			if err != nil {
				t.Errorf("%s: %s: %v", page, line, err)
			} else if runsOffline(cmd, args) {
				ran++
				run := exec.CommandContext(t.Context(), "tandem", args...)
				run.Dir, run.Env = root, append(os.Environ(), offline()...)
				if out, err := run.CombinedOutput(); err != nil && run.ProcessState.ExitCode() != exitFailOn {
					t.Errorf("%s: %s: %v\n%s", page, line, err, out)
				}
			}
		}
	}
	if ran < 5 {
		t.Errorf("ran only %d of %d commands", ran, len(seen))
	}
}

// pages gives the code blocks of the Markdown pages, the examples' comments and the help's examples.
func pages(t *testing.T, root string) map[string]string {
	texts, files := map[string]string{}, os.DirFS(root)
	codeBlock, comment := regexp.MustCompile("(?ms)^ *```.*?^ *```"), regexp.MustCompile(`(?m)^#  +`)
	top, err := fs.Glob(files, "*.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, folder := range append(top, "deploy", "docs", "examples") {
		err := fs.WalkDir(files, folder, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			data, err := fs.ReadFile(files, name)
			switch path.Ext(name) {
			case ".md":
				texts[name] = strings.Join(codeBlock.FindAllString(string(data), -1), "\n")
			case ".yaml":
				texts[name] = comment.ReplaceAllString(string(data), "")
			}
			return err
		})
		if err != nil {
			t.Error(err)
		}
	}
	for _, cmd := range append(newRoot().Commands(), newRoot()) {
		texts[cmd.CommandPath()+" --help"] = cmd.Example
	}
	return texts
}

// commandsIn gives the arguments of each tandem command, up to any pipe, redirection or comment.
func commandsIn(text string) [][]string {
	command := regexp.MustCompile(`(?m)(?:^ *(?:\$ )?(?:[A-Z_]+=\S+ )*|\| +)(?:go run \./cmd/|\./bin/|bin/|\./)?tandem +(.*)`)
	word := regexp.MustCompile(`(?:'[^']*'|"[^"]*"|[^\s'"])+`)
	var commands [][]string
	for _, match := range command.FindAllStringSubmatch(strings.ReplaceAll(text, "\\\n", " "), -1) {
		var args []string
		for _, arg := range word.FindAllString(match[1], -1) {
			if strings.ContainsAny(arg[:1], "|>#&;") || strings.HasPrefix(arg, "2>") {
				break
			}
			args = append(args, strings.NewReplacer(`'`, "", `"`, "").Replace(arg))
		}
		commands = append(commands, args)
	}
	return commands
}

// runsOffline reports whether a parsed command reads nothing but the examples.
func runsOffline(cmd *cobra.Command, args []string) bool {
	if cmd.Name() == "version" || cmd.Flags().Changed("help") {
		return true
	}
	if !cmd.Flags().Changed("filename") || cmd.Flags().Changed("live") || cmd.Flags().Changed("cloud-provider") {
		return false
	}
	for i, arg := range args[1:] {
		namesFile := slices.Contains([]string{"-f", "--filename"}, args[i]) || slices.Contains([]string{".yaml", ".json", ".csv"}, path.Ext(arg))
		if namesFile && !strings.Contains(arg, "examples/") {
			return false
		}
	}
	return true
}
