package golden

import (
	"os"
	"slices"
	"strings"
	"testing"
)

// Keeps fails the test for each line of the file that is not among names. New
// names pass unrecorded until -update, which rewrites the file.
func Keeps(t testing.TB, path string, names []string) {
	t.Helper()
	if len(names) == 0 {
		t.Fatalf("found no names to compare with %s", path)
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if Updating() {
		Check(t, path, strings.Join(names, "\n")+"\n")
	}
	recorded, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(recorded)) {
		name := strings.TrimRight(line, "\r\n")
		if _, found := slices.BinarySearch(names, name); !found {
			t.Errorf("%s promises %q, which is gone; if users are meant to lose it, run `make promises`", path, name)
		}
	}
}
