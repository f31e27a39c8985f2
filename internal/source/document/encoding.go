package document

import (
	"bytes"
	"errors"
	"fmt"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

const (
	// sniffLength is how much of a file's start decides what it is.
	sniffLength   = 4096
	byteOrderMark = "\uFEFF"
	dosEndOfFile  = "\x1a"
)

// CheckText refuses a file by its first bytes if they are not text, so that the
// rest need not be read.
func CheckText(head []byte) error {
	head = head[:min(len(head), sniffLength)]
	switch {
	case bytes.HasPrefix(head, []byte("\x1f\x8b")), bytes.HasPrefix(head, []byte("PK\x03\x04")):
		return errors.New("is compressed; unpack it first")
	case wideEncoding(head) == nil && bytes.IndexByte(head, 0) >= 0:
		return errors.New("is binary, not YAML or JSON")
	}
	return nil
}

// wideEncoding recognises UTF-16 and UTF-32 by their mark, or else by the zero
// bytes around a first character in ASCII.
func wideEncoding(data []byte) encoding.Encoding {
	if len(data) < 2 {
		return nil
	}
	switch {
	case bytes.HasPrefix(data, []byte("\xff\xfe\x00\x00")):
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)
	case bytes.HasPrefix(data, []byte("\x00\x00\xfe\xff")):
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)
	case bytes.HasPrefix(data, []byte("\xff\xfe")), isASCIIText(data[0]) && data[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case bytes.HasPrefix(data, []byte("\xfe\xff")), data[0] == 0 && isASCIIText(data[1]):
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return nil
}

func isASCIIText(b byte) bool { return b >= '\t' && b < utf8.RuneSelf }

// toUTF8 returns the file as UTF-8 without marks, in lines that end in "\n".
func toUTF8(data []byte) ([]byte, error) {
	if err := CheckText(data); err != nil {
		return nil, err
	}
	data, err := recode(data)
	if err != nil {
		return nil, fmt.Errorf("cannot be read as text: %w", err)
	}
	data = bytes.TrimSuffix(bytes.TrimLeft(data, byteOrderMark), []byte(dosEndOfFile))
	// Files that were joined each bring their own mark.
	if inner := []byte("\n" + byteOrderMark); bytes.Contains(data, []byte(byteOrderMark)) {
		data = bytes.ReplaceAll(data, inner, []byte("\n"))
	}
	if bytes.IndexByte(data, '\r') >= 0 {
		data = bytes.ReplaceAll(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	}
	return data, nil
}

func recode(data []byte) ([]byte, error) {
	if wide := wideEncoding(data); wide != nil {
		return wide.NewDecoder().Bytes(data)
	}
	if utf8.Valid(data) {
		return data, nil
	}
	// Names, labels and amounts are ASCII, so the guess touches only comments and descriptions.
	return charmap.Windows1252.NewDecoder().Bytes(bytes.TrimPrefix(data, []byte(byteOrderMark)))
}
