package plan_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestEveryFindingCodeIsDocumented(t *testing.T) {
	read := func(path string) string {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}
	page, declaration := read("../../docs/findings.md"), regexp.MustCompile(`(?:Finding|Warning)Code += "(\w+)"`)
	var codes [][]string
	err := filepath.WalkDir("../..", func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
			codes = append(codes, declaration.FindAllStringSubmatch(read(path), -1)...)
		}
		return err
	})
	if err != nil || len(codes) == 0 {
		t.Fatalf("found %d codes: %v", len(codes), err)
	}
	for _, code := range codes {
		if !strings.Contains(page, "`"+code[1]+"`") {
			t.Errorf("docs/findings.md lacks %s", code[1])
		}
	}
}
