// Package golden compares a test's output with a committed file. Only tests import it.
package golden

import (
	"flag"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "rewrite the committed files that tests compare with")

// Updating reports whether the tests were given -update.
func Updating() bool { return *update }

// Check fails the test unless the file holds got. With -update, it writes the file.
func Check(t testing.TB, path, got string) {
	t.Helper()
	if Updating() {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), got); diff != "" {
		t.Errorf("%s is out of date; `make generate` rewrites it (-file +now):\n%s", path, diff)
	}
}
