// Package words turns the bytes of users' files into text and quantities, and counts into phrases.
package words

import (
	"bytes"
	"errors"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrNotUTF8 says that a file, or a part of it that matters, could not be decoded.
var ErrNotUTF8 = errors.New("cannot be read as text; save it as UTF-8, unpacked if it is an archive or a workbook")

// Decode reads UTF-8, or UTF-16 with its mark, into lines that end in "\n". A byte
// that is neither becomes U+FFFD, which is harmless in a comment. Callers refuse
// the names and values that are Damaged.
func Decode(data []byte) ([]byte, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	if err != nil || bytes.IndexByte(data, 0) >= 0 {
		return nil, ErrNotUTF8
	}
	// Files that were joined each bring their own mark.
	for _, lineEnd := range []string{"\r\n", "\r", "\n\uFEFF"} {
		if bytes.Contains(data, []byte(lineEnd)) {
			data = bytes.ReplaceAll(data, []byte(lineEnd), []byte("\n"))
		}
	}
	const dosEndOfFile = "\x1a"
	return bytes.TrimSuffix(bytes.TrimLeft(data, "\uFEFF"), []byte(dosEndOfFile)), nil
}

// ReadFile reads a file with Decode.
func ReadFile(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return Decode(data)
}

// Damaged reports whether text holds a byte that Decode could not read.
func Damaged(text string) bool { return strings.ContainsRune(text, utf8.RuneError) }
