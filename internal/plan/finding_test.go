package plan_test

import (
	"os"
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
	for _, source := range []string{"finding.go", "../../nodegroups/assessment.go"} {
		codes := declaration.FindAllStringSubmatch(read(source), -1)
		if len(codes) == 0 {
			t.Errorf("%s declares no codes", source)
		}
		for _, code := range codes {
			if !strings.Contains(page, "`"+code[1]+"`") {
				t.Errorf("docs/findings.md lacks %s", code[1])
			}
		}
	}
}
