package trace

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	xunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"
)

const (
	maxBytes = 128 << 20
	// sniffedLines is how much of a file decides its separator.
	sniffedLines = 200
)

var (
	separatorLine = regexp.MustCompile(`^"?sep=(.)"?\n`)
	lastWord      = regexp.MustCompile(`(?m) +(\S+) *$`)
)

// row is a line's cells, trimmed, without empty ones at the end.
type row struct {
	line  int
	cells []string
}

func (r row) cell(column int) string {
	if column < 0 || column >= len(r.cells) {
		return ""
	}
	return r.cells[column]
}

func (r row) excerpt() string { return shorten(strings.Join(r.cells, ",")) }

func shorten(text string) string {
	const most = 60
	if runes := []rune(text); len(runes) > most {
		return string(runes[:most]) + "..."
	}
	return text
}

// readRows returns the rows that hold anything, and their separator.
func readRows(r io.Reader) ([]row, rune, error) {
	text, err := readText(r)
	if err != nil {
		return nil, 0, err
	}
	separator := separatorOf(text)
	if separator == ' ' {
		text, separator = lastWord.ReplaceAllString(text, "\t$1"), '\t'
	}
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, reader.Comment, reader.FieldsPerRecord, reader.LazyQuotes = separator, 0, -1, true
	reader.TrimLeadingSpace = !unicode.IsSpace(separator)
	var rows []row
	for {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return rows, separator, nil
		} else if err != nil {
			return nil, 0, err
		}
		line, _ := reader.FieldPos(0)
		for i, cell := range cells {
			if strings.Count(cell, "\n") > 1 && strings.ContainsRune(cell, separator) {
				return nil, 0, fmt.Errorf("line %d opens a quote that runs over the rows after it", line)
			}
			cells[i] = clean(cell)
		}
		for len(cells) > 0 && cells[len(cells)-1] == "" {
			cells = cells[:len(cells)-1]
		}
		if len(cells) > 0 {
			rows = append(rows, row{line, cells})
		}
	}
}

// clean drops invisible characters, and the marks with which spreadsheets keep a cell as text.
func clean(cell string) string {
	cell = strings.TrimFunc(cell, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) || r == '\x1a' })
	return strings.Trim(strings.TrimPrefix(cell, "="), `"'`)
}

// readText decodes UTF-8, UTF-16 or Windows-1252, with any line ends.
func readText(r io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxBytes+1))
	switch {
	case err != nil:
		return "", err
	case len(data) > maxBytes:
		return "", fmt.Errorf("the file is over the limit of %d MiB", maxBytes>>20)
	case bytes.HasPrefix(data, []byte("PK\x03\x04")), bytes.HasPrefix(data, []byte("\x1f\x8b")):
		return "", errors.New("this is a workbook or an archive; save or unpack it as CSV")
	}
	assumed := xunicode.UTF8
	switch {
	case len(data) > 1 && data[1] == 0:
		assumed = xunicode.UTF16(xunicode.LittleEndian, xunicode.IgnoreBOM)
	case len(data) > 1 && data[0] == 0:
		assumed = xunicode.UTF16(xunicode.BigEndian, xunicode.IgnoreBOM)
	case !utf8.Valid(data):
		assumed = charmap.Windows1252
	}
	if data, _, err = transform.Bytes(xunicode.BOMOverride(assumed.NewDecoder()), data); err != nil {
		return "", fmt.Errorf("the file is not text: %w", err)
	}
	// Compatibility forms turn no-break spaces and wide digits into plain ones.
	return strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u2212", "-").Replace(norm.NFKC.String(string(data))), nil
}

// separatorOf tries the comma last, since it may be a decimal mark. A space
// means that a line's last word is its second column.
func separatorOf(text string) rune {
	if declared := separatorLine.FindStringSubmatch(text); declared != nil && strings.Contains(",;|\t", declared[1]) {
		return rune(declared[1][0])
	}
	var lines []string
	for line := range strings.Lines(text) {
		if hasDigit(line) && !strings.HasPrefix(line, "#") {
			if lines = append(lines, strings.TrimSpace(line)); len(lines) == sniffedLines {
				break
			}
		}
	}
	most := func(has func(string) bool) bool {
		return 2*len(slices.DeleteFunc(slices.Clone(lines), has)) < len(lines)
	}
	for _, separator := range "\t;|," {
		if most(func(line string) bool { return strings.ContainsRune(line, separator) }) {
			return separator
		}
	}
	endsInValue := func(line string) bool {
		at := strings.LastIndexByte(line, ' ')
		return at > 0 && isNumber(line[at+1:]) && !isTime(line)
	}
	if most(endsInValue) {
		return ' '
	}
	return ','
}

func hasDigit(text string) bool { return strings.ContainsAny(text, "0123456789") }
