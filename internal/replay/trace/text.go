package trace

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/tandem/tandem/internal/words"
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
func readRows(text string) ([]row, rune, error) {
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

func readText(r io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxBytes+1))
	switch {
	case err != nil:
		return "", err
	case len(data) > maxBytes:
		return "", fmt.Errorf("the file is over the limit of %d MiB", maxBytes>>20)
	}
	if data, err = words.Decode(data); err != nil {
		return "", fmt.Errorf("the file %w", err)
	}
	// Compatibility forms turn no-break spaces and wide digits into plain ones.
	return strings.ReplaceAll(norm.NFKC.String(string(data)), "\u2212", "-"), nil
}

// checkDecoded refuses a time or a number that lost a byte in decoding, such as a no-break space between thousands.
func checkDecoded(rows []row) error {
	for _, r := range rows {
		if slices.ContainsFunc(r.cells, func(cell string) bool { return words.Damaged(cell) && hasDigit(cell) }) {
			return fmt.Errorf("line %d %w", r.line, words.ErrNotUTF8)
		}
	}
	return nil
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
