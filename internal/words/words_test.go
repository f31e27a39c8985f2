package words_test

import (
	"errors"
	"testing"

	"github.com/tandem/tandem/internal/words"
)

func TestDecode(t *testing.T) {
	for saved, want := range map[string]string{
		"é\n":                            "é\n",
		"\uFEFFé\r\nb\rc\x1a":            "é\nb\nc",
		"a\n\uFEFFb":                     "a\nb",
		"\xff\xfe\xe9\x00\r\x00\n\x00":   "é\n",
		"\xfe\xff\x00\xe9\x00\r\x00\x0a": "é\n",
		"caf\xe9":                        "caf\uFFFD",
	} {
		got, err := words.Decode([]byte(saved))
		if err != nil || string(got) != want || words.Damaged(string(got)) != (saved == "caf\xe9") {
			t.Errorf("%q gives %q, %v; want %q", saved, got, err, want)
		}
	}
	for _, saved := range []string{"a\x00b\x00", "\xff\xfe\x00\x00a\x00\x00\x00", "\x1f\x8b\x08\x00", "PK\x03\x04\x14\x00"} {
		if got, err := words.Decode([]byte(saved)); !errors.Is(err, words.ErrNotUTF8) {
			t.Errorf("%q gives %q, %v", saved, got, err)
		}
	}
}

func TestCount(t *testing.T) {
	for n, want := range map[int]string{0: "0 nodes", 1: "1 node", 2: "2 nodes", 12345: "12,345 nodes", -123: "-123 nodes"} {
		if got := words.Count(n, "node"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
